"""What a user's script imports. The only user of Sacred."""

import warnings

# Sacred's own use of what Python and setuptools have deprecated is nothing that its users can act on.
SACRED_NOISE = "pkg_resources is deprecated"
warnings.filterwarnings("ignore", message=SACRED_NOISE)
warnings.filterwarnings("ignore", category=DeprecationWarning, module=r"sacred\.")
