// ONNX Runtime's JavaScript packages, behind the protocol of docs/adding-a-runner.md.
// Usage: worker.js PACKAGE PROVIDER REQUESTS REPLIES, where the last two are file descriptors.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

const [packageName, provider] = process.argv.slice(2);
const [requests, replies] = process.argv.slice(-2).map(Number);

const ARRAYS = {
  bool: Uint8Array,
  float16: globalThis.Float16Array ?? Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
  int4: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint4: Uint8Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
};
const REFUSALS = [
  /Could not find an implementation for/,
  /Failed to find kernel for/,
  /NOT_IMPLEMENTED|ERROR_CODE: 9,/,
  /is not currently registered or supported/,
  /Current official support for domain/,
  /Unsupported model IR version/,
  /is not a registered function\/op/,
  /No Op registered for/,
  /is deprecated in domain_version/,
  /Unrecognized attribute: \w+_window_size for operator Attention/, // ONNX added Attention 25 after opset 26 was out.
  /unsupported (data |tensor )?type/i,
  /non[- ]tensor/i,
  /Tensor.type is not supported/,
  // The limits that its kernels state.
  /Unsupported (pooling size|kernel dimension|value attribute datatype)/,
  /Only support GridSample Cubic mode/,
  /Dilation not supported for AutoPadType|Input X must be 4D|Only 4-D or 5-D tensor is supported/,
  /Non per-tensor quantization is not supported|zero point must be a scalar or 1D tensor of size 1/,
  /should have no zero point or all zero points should be 0|outermost 2 scale values being 1/,
  /data type is not supported with Scatter|does not support double yet|\(layout == 1\) are not supported/,
  /Training mode only supports spatial BN|is only implemented for integers|is not currently supported/,
  /exclude_outside can be set to 1 when|attn_mask must be 2D or 3D or 4D|is not defined for empty set with/,
  /(Batch size|sequence length) must be greater than 0|scale must be greater than 0 if specified/,
  /exceeds maximum allowed|is only used for cast to|Resize only supports mode/,
  /Size of X.shape\[axis:\] must be at least 1|not implemented for CPU|on CPU does not support|CPU MoE only supports/,
];
// The machine lacks a locale.
const EXCUSE = /construct locale with name/;

class Refusal extends Error {}

function read(size) {
  const data = Buffer.alloc(size);
  for (let done = 0; done < size; ) {
    const count = fs.readSync(requests, data, done, size - done);
    if (count === 0) process.exit(0);
    done += count;
  }
  return data;
}

function receive() {
  const header = JSON.parse(read(read(12).readUInt32LE(0)));
  return [header, header.sizes.map((size) => read(size))];
}

function send(header, buffers = []) {
  const sizes = buffers.map((buffer) => buffer.length);
  const text = Buffer.from(JSON.stringify({ ...header, sizes }));
  const lengths = Buffer.alloc(12);
  lengths.writeUInt32LE(text.length, 0);
  lengths.writeBigUInt64LE(BigInt(sizes.reduce((sum, size) => sum + size, 0)), 4);
  fs.writeFileSync(replies, Buffer.concat([lengths, text, ...buffers]));
}

function pack(slots) {
  const bytes = new Uint8Array(Math.ceil(slots.length / 2));
  slots.forEach((slot, index) => (bytes[index >> 1] |= (slot & 15) << (4 * (index & 1))));
  return bytes;
}

function unpack(bytes, length) {
  return Uint8Array.from({ length }, (_, index) => (bytes[index >> 1] >> (4 * (index & 1))) & 15);
}

function toTensor(ort, form, buffers) {
  if (!form?.dtype) throw new Refusal("The JavaScript API takes only tensors.");
  if (form.dtype === "string") return new ort.Tensor("string", form.strings, form.shape);
  if (!(form.dtype in ARRAYS)) throw new Refusal(`The JavaScript API has no ${form.dtype}.`);
  const slots = buffers[form.buffer];
  const bytes = form.dtype.endsWith("int4") ? pack(slots) : new Uint8Array(slots);
  return new ort.Tensor(form.dtype, new ARRAYS[form.dtype](bytes.buffer), form.shape);
}

function toForm({ type, dims, data, size }, buffers) {
  if (type === "string") return { dtype: type, shape: dims, strings: data };
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  buffers.push(type.endsWith("int4") ? unpack(bytes, size) : bytes.slice());
  return { dtype: type, shape: dims, buffer: buffers.length - 1 };
}

function createSession(ort, file, model, settings) {
  const options = { executionProviders: [provider], intraOpNumThreads: 1, interOpNumThreads: 1, ...settings };
  if (file && provider === "wasm") {
    // WebAssembly sees no files, so it is handed those that lie beside the model.
    const folder = path.dirname(file);
    options.externalData = fs
      .readdirSync(folder)
      .map((name) => ({ path: name, data: fs.readFileSync(path.join(folder, name)) }));
    return ort.InferenceSession.create(model, options);
  }
  return ort.InferenceSession.create(file ?? model, options);
}

async function run(ort, request, given, settings = {}) {
  const session = await createSession(ort, request.path, given[0], settings);
  const outputs = [];
  const buffers = [];
  try {
    for (const forms of request.feeds) {
      if (Object.keys(forms).some((name) => !session.inputNames.includes(name))) {
        throw new Refusal("The JavaScript API makes a constant of an input that has an initializer.");
      }
      const feeds = Object.entries(forms).map(([name, form]) => [name, toTensor(ort, form, given)]);
      const results = await session.run(Object.fromEntries(feeds));
      outputs.push({ sequence: session.outputNames.map((name) => toForm(results[name], buffers)) });
    }
  } finally {
    await session.release();
  }
  return [{ outcome: "outputs", outputs }, buffers];
}

function failure(error) {
  // A trap is WebAssembly's crash. It leaves the module's memory in no state for another case.
  if (error instanceof WebAssembly.RuntimeError) {
    fs.writeSync(process.stderr.fd, `${error}\n`);
    process.exit(1);
  }
  // WebAssembly throws a C++ exception as its address, which differs from run to run.
  const message = typeof error === "number" ? "An uncaught C++ exception." : String(error?.message ?? error);
  if (EXCUSE.test(message)) return [{ outcome: "harness_error", message }];
  const isRefusal = error instanceof Refusal || REFUSALS.some((pattern) => pattern.test(message));
  return [{ outcome: isRefusal ? "unsupported" : "error", message }];
}

// To refuse what its own optimizer has made of a model is a fault.
async function answer(ort, request, given) {
  const reply = await run(ort, request, given).catch(failure);
  if (reply[0].outcome !== "unsupported") return reply;
  const [plain] = await run(ort, request, given, { graphOptimizationLevel: "disabled" }).catch(failure);
  if (plain.outcome !== "outputs") return reply;
  return [{ outcome: "error", message: `It runs the model only without its optimizer. ${reply[0].message}` }];
}

async function main() {
  receive();
  let ort;
  try {
    ort = require(packageName);
  } catch (error) {
    return send({ problem: error.message });
  }
  ort.env.logLevel = "fatal";
  ort.env.wasm.numThreads = 1;
  const { node, web } = ort.env.versions;
  send({ versions: { [packageName]: node ?? web, node: process.versions.node } });
  for (;;) send(...(await answer(ort, ...receive())));
}

main();
