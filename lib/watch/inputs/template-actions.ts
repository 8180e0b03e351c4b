// Splits a Go template into the tokens of its actions. What lies between them, and its comments, do nothing.

/** A string keeps its quotes, and a closing bracket the fields that follow it. */
const TOKEN = /\s*(\}\}|:=|[=|(,]|\)[.\w]*|"[^"\\\n]*(?:\\.[^"\\\n]*)*"|`[^`]*`|'\\?.\w*'|[^\s:=|(),"`'{}\\]+)/y;
const OPENING = /\{\{(?:-\s)?(\/\*)?/g;

/** Undefined if Go could not split it. */
export function actionsOf(text: string): string[][] | undefined {
  const actions: string[][] = [];
  OPENING.lastIndex = 0;
  for (let opening = OPENING.exec(text); opening; opening = OPENING.exec(text)) {
    const start = opening[1] ? text.indexOf('*/', OPENING.lastIndex) + 2 : OPENING.lastIndex;
    if (start < OPENING.lastIndex) return undefined;
    const tokens: string[] = [];
    TOKEN.lastIndex = start;
    for (let token = TOKEN.exec(text)?.[1]; token !== '}}'; token = TOKEN.exec(text)?.[1]) {
      if (token === undefined) return undefined;
      if (token !== '-') tokens.push(token);
    }
    if (tokens.length > 0) actions.push(tokens);
    OPENING.lastIndex = TOKEN.lastIndex;
  }
  return actions;
}

/** What a token says, if it is a string. Undefined too if it has a rare escape. */
export function stringOf(token: string | undefined): string | undefined {
  if (token?.startsWith('`')) return token.slice(1, -1);
  if (!token?.startsWith('"') || /\\[^"\\]/.test(token.replaceAll('\\\\', ''))) return undefined;
  return token.slice(1, -1).replace(/\\(.)/g, '$1');
}
