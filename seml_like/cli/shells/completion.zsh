# Completion of seml-like in zsh. With no candidate, it offers files.
_seml_like() {
    local -a found
    found=(${(f)"$(${~words[1]} --complete "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null </dev/null)"})
    compset -P '-*='
    compadd -a found || _files
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }
compdef _seml_like seml-like
