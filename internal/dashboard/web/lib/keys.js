import {h} from './dom.js';

const jumps = {o: '#/', u: '#/units', p: '#/pools', t: '#/traces', s: '#/sites'};

const shortcuts = [
  [['/'], 'Search by name, uscid or trace-id'],
  [['j', 'k'], 'Next and previous row'],
  [['Enter'], 'Open the row'],
  [['←', '→'], 'Previous and next pod'],
  [['c'], 'Copy the first fix'],
  [['g', 'o'], 'Overview'], [['g', 'u'], 'Units'], [['g', 'p'], 'Pools'], [['g', 't'], 'Traces'], [['g', 's'], 'Sites'],
  [['d'], 'Dark or light'],
  [['?'], 'This list'],
];

export const showHelp = () => document.querySelector('dialog').showModal();

export const help = h('dialog', {'aria-labelledby': 'keys'},
  h('header', h('h2', {id: 'keys'}, 'Keyboard'), h('button.button', {onclick: event => event.target.closest('dialog').close()}, 'Close')),
  h('dl', shortcuts.map(([keys, does]) => [h('dt', keys.map(key => h('kbd', key))), h('dd', does)])));

function move(selector, by) {
  const items = [...document.querySelectorAll(selector)];
  const at = items.indexOf(document.activeElement);
  items[at < 0 ? 0 : at + by]?.focus();
}

export function listenToKeys(toggleTheme) {
  const search = () => document.getElementById('search');
  const actions = {
    '/': () => { search().focus(); search().select(); },
    j: () => move('[data-item]', 1),
    k: () => move('[data-item]', -1),
    c: () => document.querySelector('.copy')?.click(),
    d: toggleTheme,
    '?': showHelp,
  };
  let previous;
  addEventListener('keydown', event => {
    const {key, target} = event, jump = previous === 'g' && jumps[key];
    previous = key;
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog[open]')) return;
    if (target.matches('input')) {
      if (key === 'ArrowDown') move('[data-item]', 1);
      else if (key === 'Escape') target.blur();
      else return;
    } else if (jump) {
      location.hash = jump;
    } else if (target.matches('.pod') && (key === 'ArrowLeft' || key === 'ArrowRight')) {
      move('a.pod', key === 'ArrowLeft' ? -1 : 1);
    } else if (Object.hasOwn(actions, key)) {
      actions[key]();
    } else {
      return;
    }
    event.preventDefault();
  });
}
