// One tooltip shows the data-tip of whatever has the pointer or the focus.
const tip = document.getElementById('tip');

function show({target}) {
  const owner = target.closest?.('[data-tip]');
  tip.hidden = !owner;
  if (!owner) return;
  tip.textContent = owner.dataset.tip;
  const at = owner.getBoundingClientRect(), room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${Math.max(8, Math.min(at.left + at.width / 2 - tip.offsetWidth / 2, room))}px`;
  tip.style.top = `${at.top > tip.offsetHeight + 64 ? at.top - tip.offsetHeight - 8 : at.bottom + 8}px`;
}

const hide = () => { tip.hidden = true; };

export function showTips() {
  addEventListener('pointerover', show);
  addEventListener('focusin', show);
  addEventListener('hashchange', hide);
  addEventListener('wheel', hide, {passive: true});
  addEventListener('keydown', event => event.key === 'Escape' && hide());
}
