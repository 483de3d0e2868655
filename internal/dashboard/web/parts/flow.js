import {h} from '../lib/dom.js';
import {count, permille, sum} from '../lib/format.js';
import {unitColor} from './bits.js';

// A box's height with its gap, and the thickness of all calls, in pixels.
const pitch = 86, thickness = 56;

// flow draws calls going from the Service through units to versions. Boxes are HTML and ribbons a
// stretched SVG, so that text keeps its size at any width.
export function flow({service, flows}, {units}, seesPods) {
  const total = (key, name) => [...Map.groupBy(flows, key)].map(([id, parts]) => ({
    id, permille: sum(parts, part => part.permille), pods: sum(parts, part => part.readyPods), ...name(id, parts),
  }));
  const source = {id: '', permille: 1000, title: service, kind: 'Service', color: 'var(--faint)'};
  const places = total(part => part.unit ?? '', id => ({title: id, kind: 'unit', color: unitColor(Math.max(units.findIndex(unit => unit.name === id), 0))}));
  const versions = total(part => part.release ?? '', (id, [{version}]) => ({
    title: version || id || (flows.some(part => part.release) ? 'Stable pods' : 'All pods'), kind: id ? 'candidate' : 'stable', color: id ? 'var(--candidate)' : 'var(--stable)',
  })).sort((a, b) => a.id.localeCompare(b.id));

  const height = pitch * Math.max(places.length, versions.length, 2), byUnit = places.some(place => place.id);
  const toVersions = flows.map(part => ({from: part.unit ?? '', to: part.release ?? '', permille: part.permille}));
  const column = boxes => h('.boxes', boxes.map(box => h('.box', {style: {'--color': box.color}},
    h('b', {'data-tip': box.title}, box.title), h('.note', box.kind),
    box !== source && h('.share', permille(box.permille), seesPods && !flows[0].uncounted && h('span.note', count(box.pods, 'pod'))))));
  return h('.flow', {style: {height: `${height}px`}},
    column([source]),
    byUnit && ribbons([source], places, places.map(place => ({from: '', to: place.id, permille: place.permille})), height),
    byUnit && column(places),
    ribbons(byUnit ? places : [source], versions, toVersions, height),
    column(versions));
}

function ribbons(left, right, links, height) {
  const size = value => value * thickness / 1000;
  const tops = boxes => new Map(boxes.map((box, i) => [box.id, (i + 0.5) * height / boxes.length - size(box.permille) / 2]));
  const from = tops(left), to = tops(right), index = (boxes, id) => boxes.findIndex(box => box.id === id);
  links = links.filter(link => link.permille > 0).sort((a, b) => index(left, a.from) - index(left, b.from) || index(right, a.to) - index(right, b.to));
  return h('svg.ribbons', {viewBox: `0 0 100 ${height}`, preserveAspectRatio: 'none', 'aria-hidden': 'true'}, links.map(link => {
    const a = from.get(link.from), b = to.get(link.to), wide = Math.max(size(link.permille), 1.5), end = right[index(right, link.to)];
    from.set(link.from, a + size(link.permille));
    to.set(link.to, b + size(link.permille));
    return h('path', {
      d: `M0 ${a}C50 ${a} 50 ${b} 100 ${b}v${wide}C50 ${b + wide} 50 ${a + wide} 0 ${a + wide}Z`, style: {fill: end.color},
      'data-tip': `${left[index(left, link.from)].title} → ${end.title}\n${permille(link.permille)} of all calls`,
    });
  }));
}
