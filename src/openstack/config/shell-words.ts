/** A piece of a word: text, or a variable with what stands in when it is empty. */
export type WordPiece = { text: string } | { variable: string; otherwise?: WordPiece } | { unknowable: true };

export interface ShellStatement {
  line: number;
  words: WordPiece[][];
  /** It follows `&&` or `||`, so whether it runs depends on the one before. */
  conditional: boolean;
}

const UNKNOWABLE: WordPiece = { unknowable: true };

/**
 * Splits shell text into commands and words by the shell's rules of quoting. Nothing is run: what a command
 * substitution would give is marked unknowable. `unclosed` is called with the line of a quote that never ends.
 */
export function splitCommands(source: string, unclosed: (line: number) => never): ShellStatement[] {
  const commands: ShellStatement[] = [];
  let at = 0;
  let line = 1;

  function take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = at;
    const match = pattern.exec(source);
    if (match) {
      at = pattern.lastIndex;
      line += match[0].split("\n").length - 1;
    }
    return match;
  }

  function expansion(inQuotes = false): WordPiece | undefined {
    // The shell joins continued lines first, so the name may go on in the next.
    if (take(/\$\w*\\\n(?=\S)/y)) return UNKNOWABLE;
    const plain = take(/\$([A-Za-z_]\w*)/y) ?? take(/\$\{([A-Za-z_]\w*)(?::?[-=]([^{}$`"'\\\n]*))?\}/y);
    if (plain) return { variable: plain[1] ?? "", otherwise: plain[2] === undefined ? undefined : { text: plain[2] } };
    const quoted = take(/\$\{([A-Za-z_]\w*):?[-=](?:"([^$`"\\\n]*)"|('([^{}$`"'\\\n]*)'))\}/y);
    // Within double quotes, single ones are text.
    if (quoted) return { variable: quoted[1] ?? "", otherwise: { text: quoted[2] ?? quoted[inQuotes ? 3 : 4] ?? "" } };
    const chained = take(/\$\{([A-Za-z_]\w*):?[-=]("?)\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})\2\}/y);
    if (chained) return { variable: chained[1] ?? "", otherwise: { variable: chained[3] ?? chained[4] ?? "" } };
    if (take(/`[^`]*`|\$[\d@*#?$!-]/y)) return UNKNOWABLE;
    const opened = line;
    if (!take(/\$[({[]|`/y)) return undefined;
    for (let depth = 1; depth > 0; ) {
      const bracket = take(/[^(){}[\]]*(.)/sy)?.[1] ?? unclosed(opened);
      depth += "({[".includes(bracket) ? 1 : ")}]".includes(bracket) ? -1 : unclosed(opened);
    }
    return UNKNOWABLE;
  }

  function doubleQuoted(): WordPiece[] {
    const opened = line;
    const pieces: WordPiece[] = [{ text: "" }];
    while (!take(/"/y)) {
      if (take(/\\\n/y)) continue;
      const piece = expansion(true);
      const text = piece ? "" : (take(/\\([$`"\\])/y) ?? take(/([^"\\$`]+|.)/sy) ?? unclosed(opened))[1];
      pieces.push(piece ?? { text: text ?? "" });
    }
    return pieces;
  }

  function word(): WordPiece[] {
    const pieces: WordPiece[][] = [];
    while (at < source.length && !/[\s;&|()<>]/.test(source.charAt(at))) {
      if (take(/\\\n/y)) continue;
      if (take(/(?<=(?:^|\s)\w+=)~(?=[/\s]|$)/y)) pieces.push([{ variable: "HOME" }]);
      // The shell may or may not take a tilde in these places for someone's home.
      else if (take(/(?<=[=:\n])~(?=[\s/:;+\\-]|$)/y)) pieces.push([UNKNOWABLE]);
      else if (take(/\$?"/y)) pieces.push(doubleQuoted());
      // In $'...' a backslash starts an escape of C's.
      else if (take(/\$'(?=[^'\\]*\\)(?:[^'\\]|\\.){0,4096}'/sy)) pieces.push([UNKNOWABLE]);
      else if (take(/\$?'/y)) pieces.push([{ text: (take(/([^']*)'/y) ?? unclosed(line))[1] ?? "" }]);
      else pieces.push([expansion() ?? { text: (take(/\\(.)/sy) ?? take(/([^\s;&|()<>"'\\$`~]+|.)/sy))?.[1] ?? "" }]);
    }
    return pieces.flat();
  }

  let command: ShellStatement | undefined;
  let conditional = false;
  while (at < source.length) {
    if (take(/[^\S\n]+|\\\n|#[^\n]*/y)) continue;
    const redirection = take(/[<>]+&?/y);
    const separator = redirection ? null : take(/&&|\|\||[\n;&|()]/y);
    if (separator) {
      // A lone & or |, like < and >, cuts a value short in the shell, which is never what was meant.
      if (/^[&|()]$/.test(separator[0])) command?.words.at(-1)?.push(UNKNOWABLE);
      conditional = separator[0].length === 2 || (conditional && !command);
      command = undefined;
    } else if (redirection) {
      command?.words.at(-1)?.push(UNKNOWABLE);
    } else {
      if (!command) {
        command = { line, words: [], conditional };
        commands.push(command);
      }
      command.words.push(word());
    }
  }
  return commands;
}
