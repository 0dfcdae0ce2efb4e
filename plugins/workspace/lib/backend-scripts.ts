import { treeVariable } from './environment.ts'

// Scripts for bash 3.2, which get all that varies on their input, where no process list shows it.

/** Prints NUL-ended fields: the kind of system, bash, ripgrep and its version, and the variables. */
export const surveyScript = String.raw`
printf '%s\0' "$OSTYPE" "$BASH" "$(type -P rg)" "$(rg --version 2>/dev/null </dev/null)"
for __taploop in $(compgen -e); do
  [[ $__taploop == *[![:alnum:]_]* || $__taploop == [0-9]* || ! ${'$'}{!__taploop+set} ]] ||
    printf '%s=%s\0' "$__taploop" "${'$'}{!__taploop}"
done
`

/** Runs its first argument as a script, with no variable or exported function but the marks. */
export const cleanStart = `exec env -i "${treeVariable}=$${treeVariable}" "$BASH" --norc -p -c "$0" taploop "$@"`

/**
 * Runs its arguments in a process group of their own. Its input starts with NUL-ended fields: a
 * mark that all descendants inherit, the folder, each variable, and an empty one.
 */
export const launchScript = `
__taploop_read() { LC_ALL=C IFS= read -r -d '' __taploop || exit 126; }
__taploop_read; export ${treeVariable}="$${treeVariable}$__taploop"
__taploop_read; cd -P -- "$__taploop" || exit 126
exec 3>&2 2>/dev/null
unset -v OLDPWD
while __taploop_read; [[ $__taploop ]]; do export "$__taploop"; done
set -m
"$@" <&0 2>&3 3>&- &
set +m
wait $!
`

/**
 * A script for bash that ends each process whose `TAPLOOP_PROCESS_TREE` holds `mark`, with its
 * process group and its descendants: TERM, and KILL 400 ms later. The mark, such as a UUID, may have
 * only letters, digits, dots and dashes. Give it to bash on its input, or it could end itself.
 */
export function stopScript(mark: string): string {
  if (!/^[\w.-]+$/.test(mark)) throw new RangeError(`${JSON.stringify(mark)} is not a mark.`)
  return `stop_processes() {
  local ending=() parents groups alive pid parent group state rest file more grace= kills=0
  while ((kills < 5)); do
    parents=() groups=() alive=()
    if [[ -r /proc/self/stat ]]; then
      for file in /proc/[0-9]*/stat; do
        read -r pid rest <"$file" || continue
        set -- \${rest##*) }
        [[ $1 == Z ]] || parents[pid]=$2 groups[pid]=$3
      done
      for file in $(LC_ALL=C grep -ls '${treeVariable}=.*${mark}' /proc/[0-9]*/environ); do
        file=\${file#/proc/}
        group=\${groups[\${file%/*}]}
        ((group > 1)) && ending[group]=1
      done
    else
      while read -r pid parent group state rest; do
        [[ $state == Z* ]] && continue
        parents[pid]=$parent groups[pid]=$group
        [[ $rest == *${treeVariable}=*${mark}* ]] && ((group > 1)) && ending[group]=1
      done < <(ps -AEww -o pid= -o ppid= -o pgid= -o state= -o command=)
    fi
    for ((more = 1; more; )); do
      more=0
      for pid in \${!groups[@]}; do
        group=\${groups[pid]}
        parent=\${groups[\${parents[pid]}]:-0}
        [[ \${ending[parent]} && ! \${ending[group]} ]] && ((group > 1)) && ending[group]=1 more=1
        [[ \${ending[group]} ]] && alive[group]=-$group
      done
    done
    ((\${#alive[@]})) || return 0
    if [[ ! $grace ]]; then
      kill -s TERM -- \${alive[@]}
      sleep 0.4 >/dev/null &
      grace=$!
    elif ! kill -0 $grace; then
      kill -s KILL -- \${alive[@]}
      ((kills++))
    fi
    sleep 0.05
  done
}
stop_processes 2>/dev/null
`
}
