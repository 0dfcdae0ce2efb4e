import { randomUUID } from 'node:crypto'

/** Where the shell reports to, out of the way of the descriptors that scripts commonly pick. */
const reportTo = 119

/** Scripts are joined into one line, so that line numbers in errors are the command's own. */
const oneLine = (script: string): string => script.trim().replace(/\s*\n\s*/g, ' ')

/**
 * Two commands that are functions in a person's shell. Where nvm is, is settled before any change
 * to variables, so that an `export` cannot choose what an allowed `nvm` runs.
 */
const functions = `
  for __taploop_nvm in "$NVM_DIR" "$HOME/.nvm" "$HOME/.config/nvm"; do
    [[ $__taploop_nvm == /* && -s $__taploop_nvm/nvm.sh ]] || continue;
    readonly __taploop_nvm;
    nvm() {
      unset -f nvm;
      export NVM_DIR=$__taploop_nvm;
      builtin source "$NVM_DIR/nvm.sh" --no-use && nvm "$@";
    };
    break;
  done;
  deactivate() {
    [[ $VIRTUAL_ENV ]] || { echo 'deactivate: no virtualenv is active' >&2; return 1; };
    PATH=${'$'}{PATH//"$VIRTUAL_ENV/bin:"/};
    unset -v VIRTUAL_ENV VIRTUAL_ENV_PROMPT;
  };
`

/**
 * A shell of a frame that may be kept is told its folder, and is then as if it had just started there.
 * All but the first start ahead of their command, and say when they are ready.
 */
const ahead = String.raw`
  [[ $2 == first ]] || printf '\035%s\037' "$2";
  { LC_ALL=C IFS= read -r -d '' __taploop; } 2>/dev/null || exit;
  cd -P -- "$__taploop" || exit 126;
  unset -v OLDPWD;
  export OLDPWD;
  SECONDS=0;
`

/**
 * The shell that runs the command; it must suit bash 3.2. Its input is a list of changes to
 * variables, an empty field, and the command, each ended by NUL: none of it shows in a process
 * list or meets the limit on arguments. With a first argument, it leaves the rest of its input to
 * the command. It reports fields that start with NUL and a letter:
 * F for the folder, J for the id of its last job, V for each exported variable, and E for the end.
 *
 * The report is made both after the command and from a trap, since a command may `exit` or set its
 * own trap. It is made in silence, since `set -x` would print every variable.
 */
const shell = oneLine(String.raw`
  if [[ $2 ]]; then ${ahead} fi;
  ${functions}
  while LC_ALL=C IFS= read -r -d '' __taploop && [[ $__taploop ]]; do
    if [[ $__taploop == *=* ]]; then export "$__taploop"; else unset -v "$__taploop"; fi;
  done 2>/dev/null;
  LC_ALL=C IFS= read -r -d '' __taploop || exit;
  [[ $1 ]] || exec </dev/null;
  set --;
  __taploop_report() {
    builtin set +eux;
    builtin trap - DEBUG ERR;
    [[ $__taploop_reported ]] || {
      builtin printf '\0F';
      builtin pwd -W || builtin pwd -P || builtin printf '%s\n' "$PWD";
      builtin local IFS=$'\n' __taploop __taploop_fields || builtin return;
      __taploop_fields=("J$!");
      for __taploop in $(builtin compgen -e); do
        [[ $__taploop == *[![:alnum:]_]* || $__taploop == [0-9]* ]] ||
          __taploop_fields+=("V$__taploop=${'$'}{!__taploop}");
      done;
      builtin printf '\0%s' "${'$'}{__taploop_fields[@]}" E;
    } >&${reportTo};
  };
  trap '{ __taploop_report || :; } >/dev/null 2>&1' EXIT;
  eval -- "$__taploop";
  { __taploop=$?; builtin set +evx; __taploop_report || :; __taploop_reported=1; } >/dev/null 2>&1;
  builtin exit "$__taploop"
`)

/**
 * Runs that shell with both of its outputs on one pipe, which keeps their order. `cat` makes it a
 * real pipe: Node's are sockets, on which `> /dev/stderr` fails, as `< /dev/stdin` would on input
 * that stays open. When the shell has exited, its status is reported as X and a mark goes down both
 * streams. All that the command printed comes before the mark, so nothing waits for a background
 * job to let go of the pipe. `cat` ignores signals from its birth, so that it still delivers the
 * last words of a command that is stopped.
 *
 * If the id follows the command as a line of input, the next shell is started once `cat` has ended.
 * Any other line is what a shell has left unread, of which no part must be taken for a command.
 */
const frame = oneLine(String.raw`
  exec ${reportTo}>&2 2>/dev/null;
  set -o pipefail;
  trap '' HUP INT TERM;
  run() {
    trap - HUP INT TERM;
    "$BASH" --noprofile --norc -c "$1" bash "$3" "$4" 2>&1;
    printf '\0X%s\036%s\037' $? "$2" >&${reportTo};
    printf '\036%s\037' "$2";
  };
  if [[ $3 ]]; then command -p cat | run "$@" | command -p cat; exit; fi;
  while run "$@" | command -p cat || exit; read -r __taploop && [[ $__taploop == "$2" ]]; do
    set -- "$1" "$2" '' "$2";
  done
`)

/** The arguments that have bash run commands, and how it marks its output. */
export interface Invocation {
  readonly args: readonly string[]
  /** Ends a command's part of both streams. */
  readonly endMark: Buffer
  /** As input after a command, has the next shell started. */
  readonly again: Buffer
  /** Comes down the output when that shell waits for its command. */
  readonly readyMark: Buffer
}

/** How many processes there are while a shell waits: the frame, `run`, the shell and `cat`. */
export const ownProcesses = 4

export function invocation(interactive: boolean, reuses: boolean): Invocation {
  const id = randomUUID()
  const flags = [interactive ? 'open' : '', reuses ? 'first' : '']
  return {
    args: ['--noprofile', '--norc', '-c', frame, 'bash', shell, id, ...flags],
    // With control characters that the arguments lack, so that the output of `ps` holds no mark.
    endMark: Buffer.from(`\x1e${id}\x1f`),
    again: Buffer.from(`${id}\n`),
    readyMark: Buffer.from(`\x1d${id}\x1f`),
  }
}

/** What a shell reads. One of a frame that may be kept must first be given its folder. */
export function inputOf(command: string, changes: readonly Buffer[]): Buffer {
  const fields = [...changes, Buffer.alloc(0), Buffer.from(command)]
  return Buffer.concat(fields.flatMap(field => [field, Buffer.of(0)]))
}
