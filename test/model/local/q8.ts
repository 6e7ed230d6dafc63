// llama.cpp's Q8_0: each block of 32 weights is a float16 scale and 32 signed bytes.
const BLOCK = 32;
const BLOCK_BYTES = 2 + BLOCK;

export const Q8_BYTES_PER_WEIGHT = BLOCK_BYTES / BLOCK;

export function quantized(weights) {
  const bytes = Buffer.alloc(weights.length * Q8_BYTES_PER_WEIGHT);
  for (let from = 0, to = 0; from < weights.length; from += BLOCK, to += BLOCK_BYTES) {
    let largest = 0;
    for (let at = 0; at < BLOCK; at++) largest = Math.max(largest, Math.abs(weights[from + at]));
    if (largest === 0) continue;
    const scale = largest / 127;
    bytes.writeUInt16LE(float16(scale), to);
    for (let at = 0; at < BLOCK; at++) bytes[to + 2 + at] = Math.round(weights[from + at] / scale);
  }
  return bytes;
}

/** Of a positive number. The leading 1 of a normal number's mantissa carries into its exponent. */
function float16(value) {
  const exponent = Math.max(-14, Math.floor(Math.log2(value)));
  return (exponent + 14) * 1024 + Math.round((value / 2 ** exponent) * 1024);
}
