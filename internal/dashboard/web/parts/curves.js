import {h} from '../lib/dom.js';
import {clock, css, niceStep, number, percent, permille, time} from '../lib/format.js';

const sides = ['stable', 'candidate'];
const rate = calls => calls?.requests > 0 ? calls.errors / calls.requests : null;
const describe = calls => calls?.requests > 0 ? `${percent(rate(calls))}, ${number(calls.errors)} of ${number(calls.requests)} calls` : 'no calls';

// curves draws both versions' error rates, with a line where each step ended.
export function curves({curve, steps}) {
  const times = curve.map(point => time(point.time)), start = times[0], width = times.at(-1) - start;
  const x = at => width ? (at - start) / width : 0.5;
  const worst = Math.max(0.009, ...curve.flatMap(point => sides.map(side => rate(point[side]))));
  const top = Math.min(2 * niceStep(worst / 2), 1);
  const ends = steps.filter(step => step.passed).map(step => [x(time(step.passed.time)), step]).filter(([at]) => at > 0.1 && at < 1);

  // A point without calls breaks the line, and a lone point is a dot.
  const runs = side => curve.reduce((found, point, i) => {
    if (rate(point[side]) === null) return [...found, []];
    found.at(-1).push([100 * x(times[i]), 100 - 100 * rate(point[side]) / top]);
    return found;
  }, [[]]).filter(run => run.length > 0);
  const line = side => h('path.line', {class: side, d: runs(side).map(run => `M${run.join('L')}h0`).join('')});

  return h('.curves',
    h('.scale', [top, top / 2, 0].map(value => h('span', percent(value)))),
    h('.plot',
      h('svg', {viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': 'Error rates of the candidate and the stable version'},
        [0, 50, 100].map(y => h('line.grid', {x1: 0, x2: 100, y1: y, y2: y})),
        ends.map(([at]) => h('line.end', {x1: 100 * at, x2: 100 * at, y1: 0, y2: 100})),
        h('path.area', {d: runs('candidate').map(run => `M${run[0][0]} 100L${run.join('L')}V100Z`).join('')}),
        sides.map(line)),
      ends.filter(([at], i) => i === 0 || at - ends[i - 1][0] > 0.12).map(([at, step]) => h('span.end', {style: {right: css(1 - at)}}, `${permille(step.permille)} ✓`)),
      curve.map((point, i) => {
        const from = x((times[i - 1] ?? start) / 2 + times[i] / 2), to = x((times[i + 1] ?? times[i]) / 2 + times[i] / 2);
        return h('i.probe', {
          style: {left: css(from), width: css(to - from)},
          'data-tip': `${clock(times[i])}\nCandidate: ${describe(point.candidate)}\nStable: ${describe(point.stable)}`,
        });
      })),
    h('.axis', [start, start + width / 2, start + width].map(at => h('span', clock(at)))));
}

export const tally = (side, calls) => h('.tally',
  h('.label', h('i.stroke', {class: side}), side === 'stable' ? 'Stable' : 'Candidate'),
  h('.value', rate(calls) === null ? '–' : percent(rate(calls))),
  h('.note', `${number(calls?.errors ?? 0)} of ${number(calls?.requests ?? 0)} calls failed`));
