// trace.mjs READERS FILE: what the trace model of Chrome DevTools makes of a .trace.json.
// Prints "PID TID  PROCESS / THREAD" for each row, and beneath it "START LENGTH SELF  NAME" in
// microseconds for each slice, indented as the model nests them. Then "TIME BYTES  NAME" for each
// point of a counter. It fails if the model drops a slice.
import { pathToFileURL } from 'node:url';

const [readers, file] = process.argv.slice(2);
const { analyzeTrace } = await import(pathToFileURL(
  `${readers}/node_modules/@paulirish/trace_engine/analyze-trace.mjs`));
const { parsedTrace: { data, traceEvents } } = await analyzeTrace(file);

let slices = 0;
function print(node, indent) {
  const { ph, ts, dur, name } = node.entry;
  if (ph === 'X') {
    slices++;
    console.log(`${indent}${ts} ${dur} ${node.selfTime}  ${name}`);
  }
  for (const child of node.children) print(child, `${indent}  `);
}

for (const [pid, { threads }] of data.Renderer.processes) {
  for (const [tid, { name, tree }] of threads) {
    console.log(`${pid} ${tid}  ${data.Meta.processNames.get(pid)?.args.name} / ${name}`);
    for (const root of tree?.roots ?? []) print(root, '  ');
  }
}
for (const { ph, ts, name, args } of traceEvents)
  if (ph === 'C') console.log(`${ts} ${args.bytes}  ${name}`);
if (slices !== traceEvents.filter(event => event.ph === 'X').length)
  throw new Error('the model dropped slices');
