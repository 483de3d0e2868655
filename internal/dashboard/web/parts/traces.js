import {h} from '../lib/dom.js';
import {count, duration, number, time} from '../lib/format.js';
import {traceHref} from '../lib/route.js';
import {badge, meter, table, when} from './bits.js';

const took = trace => time(trace.end) - time(trace.start);
const owner = trace => trace.context ? `${trace.namespace} / ${trace.context}` : trace.namespace;
const refusals = trace => trace.refusals > 0 && badge('bad', `${number(trace.refusals)} refused`);

export const traceRows = traces => traces.length === 0 ? h('p.unused', 'None yet. A scale-out, a release, a drain or an edit starts one.') :
  h('.rows', traces.map(trace => h('a.row', {href: traceHref(trace.id), 'data-item': ''},
    h('.grow', h('.title', h('span.name', trace.name), refusals(trace)), h('p.note', [owner(trace), count(trace.spans, 'span'), duration(took(trace))].filter(Boolean).join(' · '))),
    h('span.note', when(trace.end)))));

export function traceTable(traces) {
  const longest = Math.max(...traces.map(took));
  return table('traces', ['Decision', 'Context', 'Duration', 'Spans', 'Trace-id', 'Last active'], traces.map(trace => [
    h('.title', h('a.name', {href: traceHref(trace.id), 'data-item': ''}, trace.name), refusals(trace)),
    owner(trace),
    h('.timed', h('span', duration(took(trace))), meter(took(trace) / longest)),
    number(trace.spans), h('code.muted', trace.id.slice(0, 8)), when(trace.end),
  ]));
}
