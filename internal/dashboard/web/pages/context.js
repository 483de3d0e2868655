import {h} from '../lib/dom.js';
import {count, number, sum, uncited, words} from '../lib/format.js';
import {here, href} from '../lib/route.js';
import {badge, card, contextName, denied, heading, tones, traceLink, when} from '../parts/bits.js';
import {buckets, keyOf, unitList} from '../parts/buckets.js';
import {findings} from '../parts/findings.js';
import {flow} from '../parts/flow.js';
import {placement} from '../parts/placement.js';
import {history, phase, release} from '../parts/release.js';
import {traceRows} from '../parts/traces.js';

export default {
  tab: 'overview',
  api: ({args: [namespace, name], query}) => ['context', {namespace, name, release: query.release}],
  title: ({args}) => args.join('/'),
  draw(page, {query}) {
    const worst = page.findings?.[0]?.severity, p = page.placement;
    return [
      heading([contextName(page), badge(tones[worst] ?? 'good', {error: 'Failing', warning: 'Needs attention', info: 'In progress'}[worst] ?? 'Healthy')],
        ['uscid ', h('code', page.uscid), p.profile && ` · profile ${p.profile}`, ' · created ', when(page.created)]),
      // The release's own card shows that it is under way.
      findings((page.findings ?? []).filter(finding => finding.severity !== 'info' || finding.layer !== 'release' || !page.release)),
      h('.layers', {class: !page.traffic ? 'unrouted' : !page.traffic.unitMap && 'plain'},
        layer(1, 'Placement', page.denied.pods ? count(p.pods, 'pod') : `${number(p.ready)} of ${count(p.pods + p.refused, 'pod')} ready`, condition(p.condition, 'Constraints met'), placement(page, query.nodes === 'all')),
        traffic(page), units(page), releases(page, query.release)),
      h('.columns',
        card('Recent decisions', h('a', {href: href(['traces'], {namespace: page.namespace, name: page.name})}, 'All traces'),
          page.denied.pods || page.denied.grayreleases ? denied('To see traces, you need', page.denied.pods || page.denied.grayreleases) : traceRows(page.traces)),
        page.history && card('Earlier releases', null, history(page.history.slice(0, 10), query.release))),
    ];
  },
};

const layer = (n, name, about, state, body) => h('section.card.layer-card', {class: name.toLowerCase(), 'aria-label': name},
  h('header', h('h2', h('span.ordinal', n), name), h('span.muted.about', about), h('.aside', state)), body);

const condition = ({status, reason, message}, fine) => badge(tones[status], status === 'True' ? fine : words(reason || 'Not seen yet'), uncited(message));
const unused = (text, field) => h('p.unused', text, ' Set ', h('code', field), ' to use this layer.');

function traffic({traffic: t, units: map, denied: lacks}) {
  if (!t) return layer(2, 'Traffic', '', null, unused('USC writes no routes for this context.', 'spec.traffic'));
  return layer(2, 'Traffic', `planned shares, by ${t.provider}`, [traceLink(t.traceId), condition(t.condition, 'Routed')],
    t.flows ? h('.body.middle', flow(t, map ?? {units: t.units ?? []}, !lacks.pods)) : h('p.unused', uncited(t.condition.message) || 'No routes are written yet.'));
}

function units({units: map, traffic: t, denied: lacks}) {
  const noun = t?.flows?.some(part => part.release) ? 'stable pod' : 'ready pod';
  if (map) return layer(3, 'Units', h('a', {href: href(['units']), 'data-tip': keyOf(map)}, map.name), condition(map.condition, words(map.condition.reason ?? '')), h('.body', buckets(map), unitList(map, noun)));
  if (lacks.unitmaps) {
    const own = (t.units ?? []).map(unit => ({...unit, permille: sum(t.flows ?? [], part => part.unit === unit.name ? part.permille : 0)}));
    return layer(3, 'Units', t.unitMap, null, h('.body', unitList({units: own}, noun), denied('To see buckets and drains, you need', lacks.unitmaps)));
  }
  return layer(3, 'Units', t?.unitMap, null, t?.unitMap ? h('p.unused', 'That UnitMap doesn\'t exist.') : unused('Any pod may serve any user.', 'spec.traffic.unitMap'));
}

function releases(page, chosen) {
  if (page.release) return layer(4, 'Release', page.release.name, [chosen && h('a', {href: here({release: null})}, 'Show the latest'), phase(page.release)], release(page.release));
  if (page.denied.grayreleases) return layer(4, 'Release', '', null, denied('To see releases, you need', page.denied.grayreleases));
  return layer(4, 'Release', '', null, page.releases ? h('p.unused', 'No release yet. The next change of the pod template starts one.') : unused('New versions are ordinary rolling updates.', 'spec.release'));
}
