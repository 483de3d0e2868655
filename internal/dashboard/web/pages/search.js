import {h} from '../lib/dom.js';
import {card, empty, heading, more} from '../parts/bits.js';
import {contextTable} from '../parts/contexts.js';
import {traceTable} from '../parts/traces.js';

export default {
  api: ({query: {q}}) => ['search', {q}],
  title: () => 'Search',
  draw: ({contexts, matching, traces}, {query}) => [
    heading(query.q ? `Results for “${query.q}”` : 'Search', 'Contexts by name or uscid, and recent traces by those or the start of a trace-id'),
    matching > 0 && card('Contexts', null, contextTable(contexts), more(contexts.length, matching, 'match')),
    traces.length > 0 && card('Traces', null, traceTable(traces)),
    matching + traces.length === 0 && h('section.card', empty('search', 'Nothing matches', 'Only what you may read is searched, and only recent traces are kept.')),
  ],
};
