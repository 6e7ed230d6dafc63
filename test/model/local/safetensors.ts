/**
 * The tensors of a safetensors file as it arrives: a length, a JSON index of that length, and the tensors' bytes.
 * Each tensor's `read` must be called once, in order, and gives float32 values.
 */
export async function readSafetensors(stream) {
  const take = takerOf(stream);
  const indexBytes = Number((await take(8)).readBigUInt64LE());
  const { __metadata__, ...index } = JSON.parse((await take(indexBytes)).toString());
  return Object.entries(index)
    .sort(([, first], [, second]) => first.data_offsets[0] - second.data_offsets[0])
    .map(([name, { dtype, shape, data_offsets }]) => {
      if (dtype !== 'BF16') throw new Error(`${name} is ${dtype}, and only BF16 can be converted.`);
      return { name, shape, read: async () => widened(await take(data_offsets[1] - data_offsets[0])) };
    });
}

function takerOf(stream) {
  const chunks = stream[Symbol.asyncIterator]();
  let rest = new Uint8Array();
  return async (size) => {
    const bytes = Buffer.alloc(size);
    for (let filled = 0; filled < size; ) {
      if (rest.length === 0) rest = (await chunks.next()).value;
      if (!rest) throw new Error('The weights end early.');
      const part = rest.subarray(0, size - filled);
      bytes.set(part, filled);
      filled += part.length;
      rest = rest.subarray(part.length);
    }
    return bytes;
  };
}

/** A bfloat16 is the upper half of a float32. */
function widened(bytes) {
  const words = new Uint32Array(new Uint16Array(bytes.buffer));
  for (let at = 0; at < words.length; at++) words[at] <<= 16;
  return new Float32Array(words.buffer);
}
