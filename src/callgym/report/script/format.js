// Numbers as the page writes them.

const NOISE = 1e-9;
// A half rounds as it does in the audit's sentences and in the terminal, so that 1 of 8 is 12% everywhere.
const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0, roundingMode: "halfEven" });

export function whole(value) {
  return value === null ? "–" : WHOLE.format(value);
}

export function counted(count, noun) {
  return `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Two decimals, or more where those would round a value to zero. */
export function decimal(value) {
  if (value === null) return "–";
  const size = Math.abs(value);
  if (size < NOISE) return "0";
  const digits = size < 0.01 ? String(Number(size.toPrecision(2))) : size < 1000 ? size.toFixed(2) : whole(size);
  return value < 0 ? `−${digits}` : digits;
}

export function signed(value) {
  return (tone(value) === "good" ? "+" : "") + decimal(value);
}

/** The class that colours a signed value. It agrees with the sign that `signed` writes. */
export function tone(value) {
  if (value === null || Math.abs(value) < NOISE) return "muted";
  return value > 0 ? "good" : "bad";
}

export function percent(value) {
  if (value === null) return "–";
  return value > 0 && value < 0.005 ? "<1%" : `${whole(100 * value)}%`;
}

export function mean(values) {
  const known = values.filter((value) => value !== null);
  return known.length ? known.reduce((sum, value) => sum + value, 0) / known.length : null;
}

/** The greatest size among values, some of which may be null. */
export function largest(values) {
  return values.reduce((most, value) => Math.max(most, Math.abs(value ?? 0)), 0);
}
