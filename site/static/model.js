// Reads the operators and opsets of an ONNX file, with pbf 4.0.2. The numbers are those of the fields in onnx.proto.
"use strict";

const VARINT = 0;
const BYTES = 2;
const FIXED32 = 5;
const TEXT = new TextDecoder();
const LARGEST_MODEL = 2 ** 31; // Protobuf's limit. A larger model keeps its weights in other files.

// Calls a reader for each field that has one. pbf skips the others, weights among them, without reading them.
function readFields(pbf, end, readers) {
  pbf.readFields((number) => {
    if (number < 1) throw new RangeError("No field has this number.");
    const [wireType, read] = readers[number] ?? [];
    if (wireType === pbf.type) read();
  }, null, end);
  if (pbf.pos !== end) throw new RangeError("A field runs past the end of its message.");
}

function endOf(pbf) {
  const end = pbf.readVarint() + pbf.pos;
  if (end > pbf.length) throw new RangeError("A field runs past the end of the file.");
  return end;
}

function readText(pbf) {
  const end = endOf(pbf);
  return TEXT.decode(pbf.buf.subarray(pbf.pos, (pbf.pos = end)));
}

const plainDomain = (domain) => (domain === "ai.onnx" ? "" : domain);
const keyOf = (domain, name) => `${plainDomain(domain)}\n${name}`;

function readGraph(pbf, operators) {
  readFields(pbf, endOf(pbf), { 1: [BYTES, () => readNode(pbf, operators)] });
}

function readNode(pbf, operators) {
  let [domain, name] = ["", ""];
  readFields(pbf, endOf(pbf), {
    4: [BYTES, () => (name = readText(pbf))],
    5: [BYTES, () => readAttribute(pbf, operators)],
    7: [BYTES, () => (domain = readText(pbf))],
  });
  if (!name) throw new RangeError("A node has no operator.");
  operators.set(keyOf(domain, name), { domain: plainDomain(domain), name });
}

// A tree ensemble's lists have millions of fields, and an attribute that holds a list holds no graph.
function readAttribute(pbf, operators) {
  const end = endOf(pbf);
  const [graph, leave] = [[BYTES, () => readGraph(pbf, operators)], () => (pbf.pos = end)];
  readFields(pbf, end, { 6: graph, 7: [FIXED32, leave], 8: [VARINT, leave], 9: [BYTES, leave], 11: graph });
}

function readOpset(pbf, opsets) {
  let [domain, version] = ["", 0];
  readFields(pbf, endOf(pbf), { 1: [BYTES, () => (domain = readText(pbf))], 2: [VARINT, () => (version = pbf.readVarint())] });
  opsets.set(plainDomain(domain), version);
}

function readFunction(pbf, functions, opsets) {
  let [domain, name] = ["", ""];
  const operators = new Map();
  readFields(pbf, endOf(pbf), {
    1: [BYTES, () => (name = readText(pbf))],
    7: [BYTES, () => readNode(pbf, operators)],
    9: [BYTES, () => readOpset(pbf, opsets)],
    10: [BYTES, () => (domain = readText(pbf))],
  });
  functions.set(keyOf(domain, name), [...(functions.get(keyOf(domain, name)) ?? []), ...operators]);
}

// The operators of the graph, of its subgraphs and of the functions that those call. Throws if the file is no model.
async function readModel(file) {
  if (file.size >= LARGEST_MODEL) throw new RangeError("It is larger than a model file can be.");
  const pbf = new Pbf(await file.arrayBuffer());
  const [operators, functions, opsets, opsetsOfFunctions] = [new Map(), new Map(), new Map(), new Map()];
  let [irVersion, hasGraph] = [0, false];
  readFields(pbf, pbf.length, {
    1: [VARINT, () => (irVersion = pbf.readVarint())],
    7: [BYTES, () => { readGraph(pbf, operators); hasGraph = true; }],
    8: [BYTES, () => readOpset(pbf, opsets)],
    25: [BYTES, () => readFunction(pbf, functions, opsetsOfFunctions)],
  });
  if (!irVersion || !hasGraph) throw new RangeError("It has no graph.");
  for (const key of operators.keys()) { // A Map's iterator goes on to what is added.
    for (const [called, operator] of functions.get(key) ?? []) operators.set(called, operator);
  }
  return {
    name: file.name,
    operators: [...operators].filter(([key]) => !functions.has(key)).map(([, operator]) => operator),
    opsets: new Map([...opsetsOfFunctions, ...opsets]),
  };
}
