import {h} from '../lib/dom.js';
import {ago, css, number, time} from '../lib/format.js';
import {here, traceHref} from '../lib/route.js';

const ring = 'M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5Z';
const shapes = {
  good: `${ring}M5.3 8.2l1.9 1.9 3.5-3.9`,
  bad: 'M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4ZM8 4.8v3.7M8 11v.1',
  warn: 'M8 2l6.5 11.5h-13ZM8 6.4v3M8 11.5v.1',
  busy: `${ring}M8 4.6V8l2.2 1.4`,
  quiet: `${ring}M5.5 8h5`,
  search: 'M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9ZM10.4 10.4l3.1 3.1',
  theme: 'M13.5 9.5a5.8 5.8 0 1 1-7-7 5 5 0 0 0 7 7Z',
  keys: 'M1.75 4h12.5v8H1.75ZM4.5 6.7h.1M7 6.7h.1M9.2 6.7h.1M11.5 6.7h.1M5 9.5h6',
  trace: 'M2 4h6M5 8h7M9 12h5',
  lock: 'M3.5 7.5h9v6h-9ZM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5',
  next: 'M6 3.5 10.5 8 6 12.5',
};

export const icon = name => h('svg.icon', {class: name, viewBox: '0 0 16 16', 'aria-hidden': 'true'}, h('path', {d: shapes[name]}));

// tones maps every state that the API names to a colour and an icon.
export const tones = {
  error: 'bad', warning: 'warn', info: 'busy', failing: 'bad', healthy: 'good', True: 'good', False: 'bad', Unknown: 'busy',
  Progressing: 'busy', Paused: 'warn', Promoted: 'good', RolledBack: 'bad', Refused: 'bad', Superseded: 'quiet',
  Pass: 'good', Fail: 'bad', NotEnoughData: 'quiet', Synced: 'good', Behind: 'warn', Offline: 'bad',
};

export const badge = (tone, text, tip) => h('span.badge', {class: tone, 'data-tip': tip || null}, icon(tone), text);
export const traceLink = id => id && h('a.trace-link', {href: traceHref(id), 'data-tip': `Open the trace ${id}`}, icon('trace'), id.slice(0, 8));
export const when = text => h('time', {datetime: text, 'data-tip': new Date(time(text)).toLocaleString()}, ago(text));
export const unitColor = index => `var(--unit-${index % 8})`;
export const contextName = ({namespace, name}) => h('span.name', h('span.muted', `${namespace} / `), name);

export const card = (title, aside, ...body) => h('section.card', h('header', h('h2', title), h('.aside', aside)), ...body);
export const heading = (title, about, ...aside) => h('header.heading', h('', h('h1', title), h('p.muted', about)), h('.aside', aside));
export const empty = (symbol, title, ...body) => h('.empty', icon(symbol), h('h3', title), h('p', ...body));
export const denied = (what, right) => h('p.denied', icon('lock'), h('span', `${what} the right to `, h('code', right), '.'));

export const stat = (label, value, note, tone) => h('.stat', h('.label', label), h('.value', {class: tone}, value), h('.note', note));
export const meter = (fraction, color) => h('.meter', h('i', {style: {width: css(fraction), background: color}}));

// bar splits a whole into [amount, colour, tip] parts.
export const bar = parts => h('.bar', parts.filter(([amount]) => amount > 0).map(([amount, color, tip]) =>
  h('i', {style: {'flex-grow': amount, background: color}, 'data-tip': tip})));

export const legend = entries => h('ul.legend', entries.filter(Boolean).map(([mark, text]) => h('li', mark, text)));
export const swatch = color => h('i.swatch', {style: {background: color}});

export const filter = (label, value) => h('input.filter', {
  type: 'search', placeholder: label, 'aria-label': label, maxlength: 200, value,
  oninput: event => location.replace(here({q: event.target.value, page: null})),
});

// table takes its columns' titles and rows of cells. The class lays out the columns.
export const table = (name, titles, rows) => h('table', {class: name},
  h('thead', h('tr', titles.map(title => h('th', {scope: 'col'}, title)))),
  h('tbody', rows.map(cells => h('tr', cells.map(cell => h('td', cell))))));

export const more = (shown, all, text) => all > shown && h('p.more', `${number(all - shown)} more ${text}`);

export function command(text) {
  async function copy({currentTarget: button}) {
    try {
      await navigator.clipboard.writeText(text);
      button.dataset.done = 'Copied';
    } catch {
      getSelection().selectAllChildren(button.previousSibling);
      button.dataset.done = 'Selected';
    }
    setTimeout(() => delete button.dataset.done, 2000);
  }
  return h('.command', h('code', {class: text.length > 120 && 'long'}, text), h('button.button.copy', {onclick: copy, 'aria-live': 'polite'}, h('span', 'Copy')));
}
