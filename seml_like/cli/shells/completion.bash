# Completion of seml-like in bash. With no candidate, bash offers files.
_seml_like() {
    local word
    COMPREPLY=()
    while IFS= read -r word; do
        if [[ -n $word ]]; then
            printf -v word %q "$word"
            COMPREPLY+=("$word")
        fi
    done < <("${1/#\~/$HOME}" --complete "${COMP_LINE:0:COMP_POINT}" 2>/dev/null </dev/null)
}
complete -o default -F _seml_like seml-like
