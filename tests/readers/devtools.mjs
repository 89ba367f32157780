// devtools.mjs READERS FILE: what Chrome DevTools makes of a .cpuprofile, in microseconds.
// Prints "SELF TOTAL TIMELINE-SELF  NAME@URL:LINE:COLUMN" for each function. With `frames` as
// a third argument it prints "START LENGTH  NAME" for each frame of the timeline instead, and with
// `lines`, "NAME:LINE TICKS" for each line of each node.
import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';

const [readers, file, wanted = 'rows'] = process.argv.slice(2);
const { CPUProfileDataModel } = await import(pathToFileURL(
  `${readers}/node_modules/@paulirish/trace_engine/models/cpu_profile/CPUProfileDataModel.js`));
const text = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
const model = new CPUProfileDataModel(JSON.parse(text));
const us = milliseconds => Math.round(milliseconds * 1000);

const functions = new Map();
for (const node of model.nodes()) {
  if (!functions.has(node.callUID))
    functions.set(node.callUID, { node, self: 0, total: 0, timeline: 0 });
  let caller = node.parent;
  while (caller && caller.callUID !== node.callUID) caller = caller.parent;
  functions.get(node.callUID).self += node.self;
  functions.get(node.callUID).total += caller ? 0 : node.total;
}

const frames = [];
model.forEachFrame(() => {}, (depth, node, index, start, length, self) => {
  functions.get(node.callUID).timeline += self;
  frames.push(`${us(start - model.profileStartTime)} ${us(length)}  ${node.functionName}`);
});

const rows = Array.from(functions.values(), ({ node, self, total, timeline }) =>
  `${us(self)} ${us(total)} ${us(timeline)}  ` +
  `${node.functionName}@${node.url}:${node.lineNumber}:${node.columnNumber}`);
const lines = model.nodes().flatMap(node =>
  (node.positionTicks ?? []).map(({ line, ticks }) => `${node.functionName}:${line} ${ticks}`));
console.log({ rows, frames, lines }[wanted].join('\n'));
