import {h} from '../lib/dom.js';
import {href} from '../lib/route.js';
import {card, empty, filter, heading} from '../parts/bits.js';
import {traceTable} from '../parts/traces.js';

export default {
  tab: 'traces',
  api: ({query: {q, namespace, name}}) => ['traces', {q, namespace, name}],
  title: () => 'Traces',
  draw: (traces, {query}) => [
    heading('Traces', 'Each scale-out, release, drain and edit is one trace through the four layers'),
    card(query.name ? `Of ${query.namespace} / ${query.name}` : 'Most recent', [query.name && h('a', {href: href(['traces'])}, 'All contexts'), filter('Filter by trace-id or uscid', query.q)],
      traces.length > 0 ? traceTable(traces) : empty('trace', query.q ? 'No recent trace matches' : 'No traces yet',
        'Scale a workload or edit a context to start one. You see a namespace\'s traces if you may list its contexts, pods and releases.')),
  ],
};
