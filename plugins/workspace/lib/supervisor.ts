import { treeVariable } from './environment.ts'

/**
 * A script for /bin/sh, whose arguments are a tree's id and a program with its arguments.
 *
 * The supervisor leads the session and the process group, and outlives the program, so the system
 * cannot give their id to anybody else. On descriptor 3 it sends two lines: the id of its watcher,
 * then the program's exit status. A line in return lets both go. If the descriptor closes without
 * one, the engine has died, and the watcher ends the tree.
 */
export const supervisorScript = `
exec 4>&1 5>&2 >/dev/null 2>&1
trap '' HUP INT QUIT TERM
(
  read -r _ <&3 && exit
  kill -s TERM 0
  command -p sleep 1
  for file in $(command -p grep -lsF "${treeVariable}=$1" /proc/[0-9]*/environ); do
    file=\${file#/proc/}
    kill -s KILL "\${file%/*}"
  done
  kill -s KILL 0
) 4>&- 5>&- &
trap : HUP INT QUIT TERM
echo $! >&3
(
  export ${treeVariable}="$1"
  shift
  exec "$@" >&4 2>&5 3>&- 4>&- 5>&-
)
echo $? >&3
trap '' HUP INT QUIT TERM
exec 4>&- 5>&-
wait
`
