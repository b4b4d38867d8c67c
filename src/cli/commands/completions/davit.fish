function __davit_complete
    set -l word (commandline -ct)
    set -l offers (davit __complete -- (commandline -opc)[2..] "$word")
    if set -q offers[1]
        printf '%s\n' $offers
    else
        __fish_complete_path "$word"
    end
end
complete -c davit -f -a '(__davit_complete)'
