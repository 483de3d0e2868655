import {h, memo} from '../lib/dom.js';
import {count, number, sum} from '../lib/format.js';
import {here, traceHref} from '../lib/route.js';
import {denied, icon, legend, more, swatch, unitColor} from './bits.js';
import {offendingValue} from './findings.js';

const nodesShown = 12, ghostsShown = 60;
const troubled = pod => pod.mismatch || pod.state !== 'Ready';

export const placement = (page, showAll) => memo(page.placement, showAll, () => draw(page, showAll));

function draw({placement: p, units, denied: lacks}, showAll) {
  const {nodes = [], waiting = []} = p, pods = [...nodes.flatMap(node => node.pods), ...waiting];
  const groups = [...Map.groupBy(nodes, node => node.unit || node.region || '')];
  const limit = showAll ? Infinity : Math.max(Math.floor(nodesShown / groups.length), 3);
  let tabIndex = 0; // The arrow keys reach the other pods.
  const mark = pod => podMark(pod, tabIndex-- ? -1 : 0);
  return h('.body',
    h('ul.constraints', (p.constraints ?? []).map(constraint)),
    (waiting.length > 0 || p.refused > 0) && h('.trays',
      waiting.length > 0 && tray(`${number(waiting.length)} waiting for a node`, waiting.slice(0, showAll ? Infinity : ghostsShown).map(mark)),
      p.refused > 0 && tray(`${number(p.refused)} refused by admission`, Array.from({length: Math.min(p.refused, ghostsShown)}, () => h('i.pod.refused')))),
    h('.groups', groups.map(([name, members]) => group(name, members, units?.units.findIndex(unit => unit.name === name) ?? -1, limit, mark))),
    lacks.pods ? denied('To see pods, you need', lacks.pods) : pods.length === 0 && !p.refused &&
      h('p.unused', 'No pod has joined. Put the label ', h('code', 'usc.io/context'), ' on a workload\'s pod template.'),
    more(0, p.omitted, 'ready pods aren\'t drawn'),
    legend([
      versionsOf(pods.filter(pod => !pod.candidate && !troubled(pod)), h('i.pod.Ready'), 'ready'),
      versionsOf(pods.filter(pod => pod.candidate), h('i.pod.Ready.candidate'), 'candidate'),
      pods.some(pod => pod.state === 'Unready') && [h('i.pod.Unready'), 'not ready'],
      pods.some(pod => pod.state === 'Leaving') && [h('i.pod.Leaving'), 'leaving'],
      pods.some(pod => pod.mismatch) && [h('i.pod.mismatch'), 'fails a constraint'],
    ]));
}

const versionsOf = (pods, mark, state) => pods.length > 0 && [mark, `${[...new Set(pods.map(pod => pod.version))].filter(Boolean).slice(0, 3).join(', ')} ${state}`];

function constraint({text, preference, failing, values = []}) {
  return h('li', {class: failing && 'failing'}, icon(failing ? 'bad' : preference ? 'quiet' : 'good'), h('code', text),
    preference && h('span.muted', `preferred, ${preference}`),
    failing && [h('span', `${count(failing, 'pod')}:`), values.map(offendingValue)]);
}

const tray = (title, marks) => h('.node.tray', h('b', title), h('.pods', marks));

function group(name, nodes, unit, limit, mark) {
  const shown = nodes.length > limit ? nodes.toSorted((a, b) => b.pods.some(troubled) - a.pods.some(troubled)).slice(0, limit) : nodes;
  return h('.group', {style: {'flex-grow': Math.min(nodes.length, 3), '--nodes': Math.min(nodes.length, 3)}},
    h('h3', unit >= 0 && swatch(unitColor(unit)), name, h('span.muted', `${count(sum(nodes, node => node.pods.length), 'pod')} on ${count(nodes.length, 'node')}`)),
    h('.nodes', shown.map(node => h('.node', {class: node.down && 'down'},
      h('b', {'data-tip': node.name}, node.name),
      h('.note', [node.down && 'Not ready', node.type, node.pods[0].score && `score ${node.pods[0].score}`].filter(Boolean).join(' · ')),
      h('.pods', node.pods.map(mark))))),
    shown.length < nodes.length && h('a.more', {href: here({nodes: 'all'})}, `Show ${count(nodes.length - shown.length, 'more node')}`));
}

function podMark(pod, tabindex) {
  const about = [pod.name, [pod.state, pod.version, pod.candidate && 'candidate'].filter(Boolean).join(' · '), pod.mismatch, pod.why].filter(Boolean).join('\n');
  return h('a.pod', {
    class: [pod.state, pod.candidate && 'candidate', pod.mismatch && 'mismatch'].filter(Boolean).join(' '),
    href: pod.traceId && traceHref(pod.traceId), tabindex, 'data-tip': about, 'aria-label': about,
  });
}
