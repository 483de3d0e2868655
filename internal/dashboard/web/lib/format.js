let skew = 0;

// Times are the cluster's, whatever this machine's clock says.
export const setClock = ms => { skew = ms - Date.now(); };
export const now = () => Date.now() + skew;

// time reads RFC 3339 as milliseconds, and keeps their fraction.
export const time = text => Date.parse(text.replace(/\.\d+/, '')) + 1000 * Number(text.match(/\.\d+/)?.[0] ?? 0);

const units = {h: 3600000, m: 60000, s: 1000, ms: 1};
export const goDuration = text => sum([...text.matchAll(/([\d.]+)(\D+)/g)], ([, amount, unit]) => amount * (units[unit] ?? 0));

const grouped = new Intl.NumberFormat('en');
export const number = n => grouped.format(n);
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
export const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
export const permille = value => `${value / 10}%`;
export const css = fraction => `${(100 * Math.min(Math.max(fraction || 0, 0), 1)).toFixed(3)}%`;

// percent never rounds a part to all or nothing.
export function percent(fraction) {
  if (fraction > 0 && fraction < 0.0001) return '<0.01%';
  if (fraction > 0.999 && fraction < 1) return '>99.9%';
  return `${Number((100 * fraction).toFixed(fraction < 0.1 ? 2 : 1))}%`;
}

export function duration(ms) {
  if (ms > 0 && ms < 0.05) return '<0.1 ms';
  if (ms < 999.5) return `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`;
  return ms < 59500 ? `${Number((ms / 1000).toFixed(ms < 10000 ? 2 : 1))} s` : span(ms);
}

// span is a duration in whole units.
export function span(ms) {
  const s = Math.max(Math.round(ms / 1000), 0);
  const two = (big, bigUnit, small, smallUnit) => `${Math.floor(big)} ${bigUnit}${small >= 1 ? ` ${Math.floor(small)} ${smallUnit}` : ''}`;
  if (s < 60) return `${s} s`;
  if (s < 3600) return two(s / 60, 'min', s < 600 ? s % 60 : 0, 's');
  return s < 86400 ? two(s / 3600, 'h', s % 3600 / 60, 'min') : two(s / 86400, 'd', s % 86400 / 3600, 'h');
}

export const ago = text => now() - time(text) < 1500 ? 'just now' : `${span(now() - time(text)).split(' ', 2).join(' ')} ago`;
export const clock = ms => new Date(ms).toLocaleTimeString('en-GB');
export const words = camel => camel.replace(/(?<=[a-z])[A-Z]/g, letter => ` ${letter.toLowerCase()}`);

// Messages cite their trace-id, which pages show as a link.
export const uncited = message => (message ?? '').replace(/ \(trace-id [0-9a-f]{32}\)/g, '');

// niceStep is the least of 1, 2 or 5 times a power of ten that is at least x.
export function niceStep(x) {
  const power = 10 ** Math.floor(Math.log10(x));
  return [1, 2, 5, 10].map(m => m * power).find(step => step >= x * 0.999999);
}
