# Prints the list in docs/commands.md: each command of the `verisim` on PATH, with its options and its summary.

# The lines of one section of the help on standard input.
section() {
    sed -n "/^$1:\$/,/^\$/p" | grep '^ '
}

describe() {
    local help commands command options arguments
    help=$(verisim "$@" -h)
    commands=$(section Commands <<<"$help" | sed -E 's/^ +([^ ]+).*/\1/' | grep -vx help)
    if [[ $commands ]]; then
        for command in $commands; do
            describe "$@" "$command"
        done
        return
    fi

    # The usage line has the arguments, and the options that are required.
    arguments=$(sed -n "s/^Usage: verisim $* \[OPTIONS\]//p" <<<"$help")
    options=$(section Options <<<"$help" | sed -E 's/^ +(-., )?//; s/  .*//' | grep -vx -- --help)
    printf '%s' "$*"
    while read -r option; do
        if [[ $option && $arguments != *"$option"* ]]; then
            printf ' [%s]' "$option"
        fi
    done <<<"$options"
    printf '%s\n    %s\n' "$arguments" "${help%%$'\n'*}"
}

describe
