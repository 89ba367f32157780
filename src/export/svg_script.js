const graph = document.getElementById('frames');
const frames = Array.from(graph.children, group => {
  const [title, rect, text] = group.children;
  return { group, rect, text, label: title.textContent.split('\n')[0],
    start: +group.dataset.start, weight: +group.dataset.weight,
    y: +rect.getAttribute('y') };
});

function add(parent, namespace, name, attributes) {
  const element = parent.appendChild(document.createElementNS(namespace, name));
  for (const key in attributes) element.setAttribute(key, attributes[key]);
  return element;
}
const page = document.documentElement, html = 'http://www.w3.org/1999/xhtml';
const panel = add(page, page.namespaceURI, 'foreignObject',
  { x: MARGIN + WIDTH - CONTROLS, y: 6, width: CONTROLS, height: 48 });
const controls = add(panel, html, 'div',
  { style: 'font: 12px/22px monospace; text-align: right; padding: 1px' });
const reset = add(controls, html, 'button', { id: 'reset', style: 'margin-right: 8px' });
const search = add(controls, html, 'input',
  { id: 'search', type: 'search', size: 28, placeholder: 'Search (/)' });
const matched = add(controls, html, 'div', { id: 'matched' });
reset.textContent = 'Reset zoom';

function fitted(label, width) {
  const cells = Math.floor((width - 2 * PADDING) / CELL);
  const characters = Array.from(label);
  const sizes = characters.map(character => character >= '\u2e80' ? 2 : 1);
  if (sizes.reduce((a, b) => a + b) <= cells) return label;
  let used = 1;
  const kept = characters.filter((_, i) => (used += sizes[i]) <= cells);
  return cells < FEWEST_CELLS ? '' : kept.join('') + '\u2026';
}

function zoom(focus) {
  const end = focus.start + focus.weight, scale = WIDTH / focus.weight;
  for (const { group, rect, text, label, start, weight, y } of frames) {
    const from = Math.max(start, focus.start);
    const width = (Math.min(start + weight, end) - from) * scale;
    group.classList.toggle('hidden', width <= 0);
    group.classList.toggle('caller', y < focus.y);
    if (width <= 0) continue;
    const x = MARGIN + (from - focus.start) * scale;
    rect.setAttribute('x', x);
    rect.setAttribute('width', width);
    text.setAttribute('x', x + PADDING);
    text.textContent = width > CELL ? fitted(label, width) : '';
  }
  reset.disabled = focus === frames[0];
}

// Frames come depth first, so a match inside another match is not counted again.
function find() {
  const wanted = search.value.toLowerCase();
  let sum = 0, end = 0;
  for (const { group, label, start, weight } of frames.slice(1)) {
    const matches = wanted !== '' && label.toLowerCase().includes(wanted);
    group.classList.toggle('match', matches);
    if (matches && start >= end) { sum += weight; end = start + weight; }
  }
  const bound = graph.dataset.unseen / frames[0].weight < 0.0005 ? '' : 'at least ';
  const share = (100 * sum / frames[0].weight).toFixed(1);
  matched.textContent =
    wanted ? `Matched ${bound}${share}%` : 'Click a frame to zoom; Esc resets';
}

if (frames.length) {
  graph.classList.add('live');
  graph.onclick = event =>
    zoom(frames.find(frame => frame.group === event.target.parentNode));
  reset.onclick = () => zoom(frames[0]);
  reset.disabled = true;
  search.oninput = find;
  addEventListener('keydown', event => {
    if (event.key === 'Escape') {
      search.value = '';
      search.blur();
      find();
      zoom(frames[0]);
    } else if (event.key === '/' && event.target !== search) {
      event.preventDefault();
      search.focus();
    }
  });
  find();
} else {
  panel.remove();
}
