import {h} from '../lib/dom.js';
import {count, number, percent, permille, sum} from '../lib/format.js';
import {badge, legend, meter, swatch, unitColor} from './bits.js';

export const keyOf = ({key}) => key ? `keyed by the ${key.header ? `header ${key.header}` : `cookie ${key.cookie}`}` : 'without a key';

// buckets draws one tick for each bucket, in the colour of the unit that serves it.
export function buckets({owners, units, moved = [], fenced = []}) {
  if (!owners) return null;
  const name = bucket => bucket.toString(owners.length > 100 ? 16 : 10).padStart(2, '0');
  return h('.buckets',
    h('.ticks', {class: owners.length > 100 && 'dense', role: 'img', 'aria-label': 'Buckets by unit'}, owners.map((owner, bucket) => {
      const state = fenced.includes(bucket) ? 'fenced' : moved.includes(bucket) ? 'moved' : '';
      return h('i', {class: state, style: {'--color': unitColor(owner)}, 'data-tip': `Bucket ${name(bucket)}: ${units[owner]?.name}${state && `, ${state}`}`});
    })),
    h('.axis', [0, 0.25, 0.5, 0.75, 1].map(at => h('span', name(Math.min(at * owners.length, owners.length - 1))))),
    legend([moved.length > 0 && [h('i.tick.moved'), `${count(moved.length, 'bucket')} away from home`], fenced.length > 0 && [h('i.tick.fenced'), `${fenced.length} fenced: writes are refused`]]));
}

// unitList sets each unit's share of traffic beside its share of ready capacity.
export function unitList({units}, noun = 'ready pod') {
  const capacity = sum(units, unit => unit.capacity) || 1;
  return h('ul.units', units.map((unit, i) => h('li',
    h('.title', swatch(unitColor(i)), h('b', unit.name), h('span.muted', [unit.region, unit.zone].filter(Boolean).join(' / ')), state(unit)),
    h('.note', [unit.buckets && `buckets ${unit.buckets.join(', ')}`, unit.keys && count(unit.keys, 'listed key'), unit.default && 'default',
      count(unit.readyPods, noun)].filter(Boolean).join(' · ')),
    h('.gauges',
      h('span.note', 'Traffic'), meter(unit.permille / 1000, unitColor(i)), h('span', permille(unit.permille)),
      h('span.note', 'Capacity'), meter(unit.capacity / capacity, 'var(--faint)'), h('span', {'data-tip': `Ready capacity ${number(unit.capacity)}`}, percent(unit.capacity / capacity))))));
}

function state({down, failedOver, drainPercent, failoverTo}) {
  if (failedOver) return badge('warn', `Failed over to ${failoverTo}`);
  if (down) return badge('bad', 'Down');
  return drainPercent > 0 && badge('warn', `${drainPercent}% drained${failoverTo ? ` to ${failoverTo}` : ''}`);
}
