// The GGUF container, version 3: https://github.com/ggml-org/ggml/blob/master/docs/gguf.md
import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { Q8_BYTES_PER_WEIGHT } from './q8.ts';

const ALIGNMENT = 32;
const TENSOR_TYPES = { f32: { id: 0, bytes: 4 }, q8: { id: 8, bytes: Q8_BYTES_PER_WEIGHT } };

const u32 = (value) => Buffer.from(Uint32Array.of(value).buffer);
const u64 = (value) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const string = (value) => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);

const VALUE_TYPES = {
  u32: { id: 4, encode: u32 },
  i32: { id: 5, encode: (value) => Buffer.from(Int32Array.of(value).buffer) },
  f32: { id: 6, encode: (value) => Buffer.from(Float32Array.of(value).buffer) },
  bool: { id: 7, encode: (value) => Buffer.of(Number(value)) },
  string: { id: 8, encode: string },
};
const ARRAY = 9;

/** `metadata` maps each key to `[type, value or values]`. A tensor is `{ name, shape, type, read() }`. */
export async function writeGguf(path, metadata, tensors) {
  let offset = 0;
  const index = tensors.flatMap(({ name, shape, type }) => {
    const { id, bytes } = TENSOR_TYPES[type];
    const entry = [string(name), u32(shape.length), ...shape.toReversed().map(u64), u32(id), u64(offset)];
    offset += aligned(shape.reduce((size, length) => size * length, bytes));
    return entry;
  });
  const fields = Object.entries(metadata).map(field);
  const header = [Buffer.from('GGUF'), u32(3), u64(tensors.length), u64(fields.length), ...fields, ...index];
  await pipeline(async function* () {
    yield* padded(Buffer.concat(header));
    for (const tensor of tensors) yield* padded(await tensor.read());
  }, createWriteStream(path));
}

function field([key, [type, value]]) {
  const { id, encode } = VALUE_TYPES[type];
  if (!Array.isArray(value)) return Buffer.concat([string(key), u32(id), encode(value)]);
  return Buffer.concat([string(key), u32(ARRAY), u32(id), u64(value.length), ...value.map(encode)]);
}

function padded(bytes) {
  return [bytes, Buffer.alloc(aligned(bytes.length) - bytes.length)];
}

function aligned(size) {
  return Math.ceil(size / ALIGNMENT) * ALIGNMENT;
}
