/** The text of a message's content: a string, or a list of parts. */
export function textOf(content) {
  if (typeof content === 'string') return content;
  return (content ?? []).flatMap((part) => part.text ?? []).join('\n');
}

/** A call's arguments for a wire format that sends them as an object. Broken JSON stays a string. */
export function argumentsOf({ args }) {
  try {
    return JSON.parse(args);
  } catch {
    return args;
  }
}
