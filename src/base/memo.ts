const MOST = 200;

/** For a costly function that each of thousands of machines calls with the same few texts. */
export function memo<Value>(compute: (text: string) => Value): (text: string) => Value {
  const known = new Map<string, Value>();
  return (text) => {
    const value = known.get(text) ?? compute(text);
    if (known.size >= MOST) known.clear();
    known.set(text, value);
    return value;
  };
}
