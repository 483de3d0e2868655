import {h, memo} from '../lib/dom.js';
import {count, css, duration, niceStep, number, sum, time} from '../lib/format.js';
import {contextHref, here} from '../lib/route.js';
import {badge, heading, icon, stat, swatch, when} from '../parts/bits.js';

const layers = ['placement', 'traffic', 'units', 'release'];
const rowsShown = 400;

// The attributes that say what a step decided stand beside its bar.
const telling = ['node', 'unit', 'score', 'shares', 'unit-shares', 'weights', 'candidate', 'verdict', 'reason', 'changed', 'buckets', 'units', 'from', 'to', 'weight'];
function gist({attributes = {}}) {
  const names = telling.filter(name => attributes[name]);
  return (names.length > 0 ? names : ['constraints'].filter(name => attributes[name])).map(name => `${name} ${attributes[name]}`).join(' · ');
}

export default {
  tab: 'traces',
  api: ({args: [id]}) => ['trace', {id}],
  title: ({args: [id = '']}) => `Trace ${id.slice(0, 8)}`,
  draw(trace, {query}) {
    const rows = tree(trace.spans), start = Math.min(...rows.map(row => row.from)), length = Math.max(...rows.map(row => row.to)) - start;
    const [{span: root}] = rows, refused = rows.filter(row => row.span.refusal).length;
    const shown = query.rows ? rows : rows.filter((row, i) => i < rowsShown || row.span.refusal);
    return [
      heading([`${root.name} ${root.object ?? ''}`, refused > 0 && badge('bad', `${number(refused)} refused`)],
        [root.context && [h('a', {href: contextHref(root.namespace, root.context)}, `${root.namespace} / ${root.context}`), ' · '], 'trace-id ', h('code.whole', trace.id), ' · began ', when(root.start)].flat()),
      h('section.card.stats.five',
        stat('In all', duration(length), count(rows.length + (trace.dropped ?? 0) - rows.filter(row => row.span.attributes?.folded).length, 'span')),
        layers.map(layer => layerTime(layer, rows.filter(row => row.span.layer === layer)))),
      memo(trace, `${query.span} ${query.rows}`, () => h('section.card', waterfall(shown, start, length || 1, query.span),
        shown.length < rows.length && h('a.more', {href: here({rows: 'all'})}, `Show all ${number(rows.length)} rows`))),
    ];
  },
};

// tree orders spans depth first.
function tree(spans) {
  const inOrder = spans.toSorted((a, b) => time(a.start) - time(b.start) || time(a.end) - time(b.end));
  const children = Map.groupBy(inOrder, span => span.parentId ?? ''), rows = [], seen = new Set();
  function add(span, depth, parent) {
    if (seen.has(span)) return;
    seen.add(span);
    rows.push({span, depth, object: span.object !== parent?.object && span.object, from: time(span.start), to: time(span.end)});
    children.get(span.id)?.forEach(child => add(child, depth + 1, span));
  }
  [...children.get('') ?? [], ...spans].forEach(span => add(span, 0));
  return rows;
}

// layerTime is how long at least one of the layer's spans was running.
function layerTime(layer, rows) {
  let until = -Infinity;
  const busy = sum(rows.toSorted((a, b) => a.from - b.from), ({from, to}) => {
    const added = Math.max(to - Math.max(from, until), 0);
    until = Math.max(until, to);
    return added;
  });
  return stat([swatch(`var(--${layer})`), layer[0].toUpperCase() + layer.slice(1)], busy > 0 ? duration(busy) : h('small', rows.length > 0 ? 'At once' : 'Not involved'), rows.length > 0 && count(rows.length, 'span'));
}

function waterfall(rows, start, length, opened) {
  const step = length > 180000 ? 60000 * niceStep(length / 300000) : niceStep(length / 5);
  const ticks = Array.from({length: Math.ceil(0.9 * length / step)}, (_, i) => i * step);
  return h('.waterfall', {style: {'--tick': `${100 * step / length}%`}},
    h('.span.ruler', h('.label', 'Step'), h('.track', ticks.map(at => h('span', {style: {left: css(at / length)}}, at ? duration(at) : '0'))), h('.label.took', 'Took')),
    rows.map(row => spanRow(row, start, length, row.span.id === opened)));
}

function spanRow({span, depth, object, from, to}, start, length, opened) {
  const before = (from - start) / length, after = 1 - (to - start) / length, color = span.refusal ? 'var(--bad-fill)' : `var(--${span.layer})`;
  const beside = after >= before || after > 0.4 ? {left: css(1 - after), right: 0} : {left: 0, right: css(1 - before), 'text-align': 'right'};
  return h('', {class: opened && 'opened', style: {'--depth': Math.min(depth, 5)}},
    h('button.span', {'data-item': '', 'aria-expanded': String(opened), onclick: () => location.replace(here({span: opened ? null : span.id}))},
      h('.what', span.refusal ? icon('bad') : swatch(color), h('b', span.name), h('span.muted', object)),
      h('.track',
        h('i', {class: to === from ? 'instant' : span.attributes?.folded && 'folded', style: {left: css(before), width: to > from ? css(1 - before - after) : null, background: color}}),
        Math.max(before, after) > 0.1 && h('.gist', {style: beside}, h('span', gist(span)))),
      h('.took', to > from && duration(to - from))),
    span.refusal && h('p.refusal', span.refusal),
    opened && details(span, from - start));
}

function details(span, offset) {
  const facts = [['layer', span.layer], ['object', span.object], ['uscid', span.uscid], ['start', `${duration(offset)} into the trace, at ${span.start}`], ...Object.entries(span.attributes ?? {})];
  return h('dl.attributes', facts.filter(([, value]) => value).map(([name, value]) => [h('dt', name), h('dd', value)]));
}
