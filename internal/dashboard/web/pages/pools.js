import {h, memo} from '../lib/dom.js';
import {count, number, percent} from '../lib/format.js';
import {href} from '../lib/route.js';
import {card, denied, empty, heading, meter, more, stat} from '../parts/bits.js';

const gigabytes = bytes => number(Number((bytes / 1e9).toFixed(1)));
const cores = milli => number(Number((milli / 1000).toFixed(1)));

export default {
  tab: 'pools',
  api: ({args: [name]}) => ['pools', {name}],
  title: ({args: [name]}) => name ?? 'Pools',
  draw: (page, {args: [name]}) => [
    heading('Pools', 'The nodes that each ComputeProfile selects. Use counts the pods of contexts, and whatever a NUMA report shows pinned.', name && h('a', {href: href(['pools'])}, 'All pools')),
    page.denied && h('section.card', denied('To see NUMA zones and PCIe, you need', page.denied)),
    memo(page, name, () => h('.stack', page.pools.map(p => pool(p, name)))),
    page.pools.length === 0 && h('section.card', empty('quiet', name ? `There is no ComputeProfile ${name}` : 'No ComputeProfiles yet', 'A profile names a hardware pool, and contexts choose one by spec.computeProfile.')),
  ],
};

function pool(p, alone) {
  const nodes = p.nodes ?? [];
  const use = (label, {used, total}, format, unit, none) => stat(label,
    total ? [format(used), h('small', ` of ${format(total)}${unit}`)] : h('small', none), total > 0 && h('.timed', meter(used / total), percent(used / total)));
  return card([p.name, h('span.muted.about', `${count(p.nodeCount, 'node')} · ${p.strategy}${p.numa === 'None' ? '' : ` · NUMA ${p.numa.toLowerCase()}`}`)],
    p.constraints?.map(text => h('code.chip', text)),
    nodes.length === 0 ? h('p.unused', p.invalid || 'No node matches this profile.') : [
      h('.stats',
        use(p.gpu.total ? `GPUs · ${count(p.idleNodes, 'whole node')} free` : 'GPUs', p.gpu, number, '', 'None'), use('CPUs', p.cpu, cores, '', 'None'),
        use('NUMA zones in use', p.zones, number, '', 'Not reported'), use('PCIe reserved', p.pcie, gigabytes, ' GB/s', 'Not known')),
      h('.body', h('.machines', nodes.map(machine))),
      alone ? more(nodes.length, p.nodeCount, 'nodes aren\'t drawn') :
        nodes.length < p.nodeCount && h('a.more', {href: href(['pools', p.name]), 'data-item': ''}, `Show more of the ${number(p.nodeCount)} nodes`),
    ]);
}

const machine = node => h('.node', {class: node.down && 'down'},
  h('b', {'data-tip': node.name}, node.name), h('.note', [node.down && 'Not ready', node.model].filter(Boolean).join(' · ')),
  h('.zones', node.zones ? node.zones.map(zone => h('.zone', h('.note', `NUMA ${zone.number}`), load(zone))) : h('.zone.whole', load(node))));

function load({cpu, gpu, pcie}) {
  const gauge = (label, {used, total}, format, unit, color) => total > 0 &&
    h('.gauge', {'data-tip': `${label}: ${format(used)} of ${format(total)}${unit}`}, h('span.note', label), meter(used / total, color));
  return [
    gpu.total > 16 ? gauge('GPU', gpu, number, '') : gpu.total > 0 && h('.gauge', {'data-tip': `GPU: ${gpu.used} of ${gpu.total}`}, h('span.note', 'GPU'),
      h('.gpus', Array.from({length: gpu.total}, (_, i) => h('i', {class: i < gpu.used && 'used'})))),
    gauge('CPU', cpu, cores, '', 'var(--faint)'), gauge('PCIe', pcie, gigabytes, ' GB/s', 'var(--stable)'),
  ];
}
