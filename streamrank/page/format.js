// Numbers and times, for people to read.

const formats = new Map();

/** Making a formatter is slow, and a board has hundreds of numbers. */
function formatted(value, options) {
  const key = JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl.NumberFormat("en", options));
  return formats.get(key).format(value);
}

export const fixed = (value, digits = 0) =>
  formatted(value, { minimumFractionDigits: digits, maximumFractionDigits: digits });

export const brief = (value) => formatted(value, { notation: "compact", maximumSignificantDigits: 4 });

export const percent = (share) => formatted(share, { style: "percent", maximumFractionDigits: 1 });

export const counted = (count, thing) => `${fixed(count)} ${thing}${count === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds < 90) return `${fixed(seconds)} s`;
  return seconds < 5400 ? `${fixed(seconds / 60)} min` : `${fixed(seconds / 3600)} h`;
}

/** Return round ends for an axis that holds these values, and how many decimals they need. */
export function axis(values, leastSpan) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const power = Math.floor(Math.log10(Math.max(most - least, leastSpan) / 2));
  const step = 10 ** power;
  const low = Math.floor(least / step + 1e-9) * step;
  const high = Math.max(Math.ceil(most / step - 1e-9) * step, low + step);
  return { low, high, digits: Math.max(-power, 0), share: (value) => (value - low) / (high - low) };
}
