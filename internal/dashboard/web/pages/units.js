import {h} from '../lib/dom.js';
import {count, number, words} from '../lib/format.js';
import {contextHref} from '../lib/route.js';
import {badge, card, empty, heading, meter, more, table, tones, traceLink} from '../parts/bits.js';
import {buckets, keyOf, unitList} from '../parts/buckets.js';
import {findings} from '../parts/findings.js';

const receiversShown = 12;

export default {
  tab: 'units',
  api: () => ['units'],
  title: () => 'Units',
  draw: maps => [
    heading('Units', 'Which unit serves which users, and whether it has the capacity'),
    findings(maps.flatMap(map => map.findings ?? [])),
    h('.stack', maps.map(unitMap)),
    maps.length === 0 && h('section.card', empty('quiet', 'No UnitMaps yet', 'A UnitMap keeps each user in the region that holds their data. A context follows one by spec.traffic.unitMap.')),
  ],
};

const unitMap = map => card(
  [map.name, h('span.muted.about', `${keyOf(map)} · ${map.automatic ? 'automatic' : 'manual'} failover · ${count(map.contexts, 'context')}`)],
  [traceLink(map.traceId), badge(tones[map.condition.status], words(map.condition.reason || 'Not seen yet'))],
  h('.body.wide', buckets(map), unitList(map)),
  map.receivers && table('receivers', ['Service that receives users', 'In unit', 'Ready capacity, of what it needs', 'Enough'], map.receivers.slice(0, receiversShown).map(receiver => [
    h('a.name', {href: contextHref(...receiver.context.split('/')), 'data-item': ''}, receiver.context), receiver.unit,
    h('.timed', h('span', `${number(receiver.capacity)} of ${number(receiver.needed)}`), meter(receiver.capacity / receiver.needed, `var(--${receiver.sufficient ? 'good' : 'warn'}-fill)`)),
    receiver.sufficient ? badge('good', 'Yes') : badge('warn', 'Short'),
  ])),
  more(receiversShown, map.receivers?.length, 'are in the map\'s status'));
