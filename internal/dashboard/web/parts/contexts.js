import {h} from '../lib/dom.js';
import {number, permille, words} from '../lib/format.js';
import {contextHref} from '../lib/route.js';
import {bar, contextName, icon, table, tones, unitColor} from './bits.js';

export const contextTable = rows => table('contexts', ['Context', 'State', 'Pods', 'Traffic', 'Latest release'], rows.map(row => [
  h('.title', icon(tones[row.health]), h('a', {href: contextHref(row.namespace, row.name), 'data-item': '', 'data-tip': `uscid ${row.uscid}`}, contextName(row))),
  row.summary ? h('span', row.summary) : h('span.muted', 'Healthy'),
  [number(row.pods - row.unplaced), row.unplaced + row.refused > 0 && h('span.bad', ` of ${number(row.pods + row.refused)}`)],
  row.shares ? shares(row.shares) : h('span.muted', row.routed ? 'No routes yet' : 'Not routed'),
  row.release ? h('.title', h('code', row.release.candidate), h('span.muted', words(row.release.phase).toLowerCase())) : h('span.muted', '–'),
]));

function shares(parts) {
  const units = [...new Set(parts.map(part => part.unit))];
  return bar(parts.map(({unit, release, permille: share}) => [
    share, release ? 'var(--candidate)' : unit ? unitColor(units.indexOf(unit)) : 'var(--stable)',
    `${[unit, release ? 'candidate' : 'stable'].filter(Boolean).join(', ')}: ${permille(share)}`,
  ]));
}
