// browse.mjs FILE STEP...: opens a flame graph in headless Chromium and uses its mouse and keyboard.
//   click=LABEL, press=BUTTON-ID, type=TEXT, key=NAME, noscript (first), screenshot=FILE
//   show    prints "LEFT WIDTH CLASSES|TEXT|LABEL" for each frame on screen, then the status
// Script errors, requests for other files and text that overflows its frame go to stderr.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const [file, ...steps] = process.argv.slice(2);
const url = pathToFileURL(file).href;
const browser = spawn('chromium', [
  '--headless', '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-sync',
  '--disable-background-networking', '--disable-component-update', '--remote-debugging-pipe',
  '--host-resolver-rules=MAP * ~NOTFOUND', '--window-size=1200,800',
  `--user-data-dir=${resolve(mkdtempSync('browser-'))}`,
  ...(process.getuid() === 0 ? ['--no-sandbox'] : []), 'about:blank',
], { stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'] });

const waiting = new Map(); // by a command's id or an event's name
const awaited = key => new Promise(done => waiting.set(key, done));
let unread = '', lastId = 0, sessionId;
browser.stdio[4].setEncoding('utf8').on('data', data => {
  const messages = (unread + data).split('\0');
  unread = messages.pop();
  for (const { id, method, params, result, error } of messages.map(text => JSON.parse(text))) {
    if (error || method === 'Runtime.exceptionThrown' ||
        (method === 'Network.requestWillBeSent' && params.request.url !== url))
      console.error(JSON.stringify(error ?? params));
    waiting.get(id ?? method)?.(result);
  }
});

function send(method, params = {}) {
  browser.stdio[3].write(JSON.stringify({ id: ++lastId, method, params, sessionId }) + '\0');
  return awaited(lastId);
}

async function inPage(code, argument) {
  const { result, exceptionDetails } = await send('Runtime.evaluate',
    { expression: `(${code})(${JSON.stringify(argument)})`, returnByValue: true });
  if (exceptionDetails) console.error(JSON.stringify(exceptionDetails));
  return result.value;
}

async function clickOn(find, argument) {
  const { x, y, width, height } =
    await inPage(`argument => (${find})(argument).getBoundingClientRect().toJSON()`, argument);
  for (const type of ['mousePressed', 'mouseReleased'])
    await send('Input.dispatchMouseEvent',
      { type, x: x + width / 2, y: y + height / 2, button: 'left', clickCount: 1 });
}

const pressKey = key =>
  send('Input.dispatchKeyEvent', { type: 'keyDown', key, text: key.length === 1 ? key : '' });

function describeFrames() {
  const left = document.documentElement.getBoundingClientRect().x;
  return Array.from(document.querySelectorAll('#frames g'))
    .filter(group => getComputedStyle(group).display !== 'none')
    .map(group => {
      const [title, rect, text] = group.children, box = rect.getBoundingClientRect();
      return {
        overflows: text.getComputedTextLength() > box.width,
        line: `${Math.round(box.x - left)} ${Math.round(box.width)} ${group.classList}|` +
          `${text.textContent}|${title.textContent.split('\n')[0]}`,
      };
    });
}

const actions = {
  click: label => clickOn(wanted => Array.from(document.querySelectorAll('#frames title'))
    .find(title => title.textContent.startsWith(wanted)).nextSibling, label),
  press: id => clickOn(wanted => document.getElementById(wanted), id),
  key: pressKey,
  async type(text) {
    for (const character of text) await pressKey(character);
  },
  async show() {
    for (const { line, overflows } of await inPage(describeFrames)) {
      console.log(line);
      if (overflows) console.error(`text overflows: ${line}`);
    }
    console.log(await inPage(() => document.getElementById('matched')?.textContent ?? 'no status'));
  },
  async screenshot(path) {
    writeFileSync(path, Buffer.from((await send('Page.captureScreenshot')).data, 'base64'));
  },
};

const { targetId } = await send('Target.createTarget', { url: 'about:blank' });
({ sessionId } = await send('Target.attachToTarget', { targetId, flatten: true }));
for (const domain of ['Page', 'Runtime', 'Network']) await send(`${domain}.enable`);
if (steps[0] === 'noscript') {
  await send('Emulation.setScriptExecutionDisabled', { value: true });
  steps.shift();
}
await Promise.all([awaited('Page.loadEventFired'), send('Page.navigate', { url })]);
for (const step of steps) {
  const [, name, argument] = step.match(/^(\w+)=?(.*)$/);
  await actions[name](argument);
}
sessionId = undefined;
send('Browser.close');
await once(browser, 'exit');
