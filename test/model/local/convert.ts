// llama.cpp's own converter needs Python and PyTorch, and its conda-forge package leaves it out.
import { open, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { writeGguf } from './gguf.ts';

export const SOURCE_FILES = ['config.json', 'tokenizer.json', 'model.safetensors'];

const GGUF_NAMES = {
  embed_tokens: 'token_embd',
  norm: 'output_norm',
  input_layernorm: 'attn_norm',
  post_attention_layernorm: 'ffn_norm',
  q_proj: 'attn_q',
  k_proj: 'attn_k',
  v_proj: 'attn_v',
  o_proj: 'attn_output',
  gate_proj: 'ffn_gate',
  up_proj: 'ffn_up',
  down_proj: 'ffn_down',
};
const TOKEN_TYPES = { normal: 1, control: 3 };

/** Turns the SmolLM2 model in `folder`, as Hugging Face has it, into a GGUF file with the same weights. */
export async function convertSmolLm(folder, path) {
  const readJson = async (name) => JSON.parse(await readFile(join(folder, name), 'utf8'));
  const config = await readJson('config.json');
  const metadata = { ...architectureOf(config), ...vocabularyOf(await readJson('tokenizer.json'), config) };
  const weights = await open(join(folder, 'model.safetensors'));
  try {
    const tensors = (await readSafetensors(weights)).map((tensor) => forLlamaCpp(tensor, config));
    await writeGguf(path, metadata, tensors);
  } finally {
    await weights.close();
  }
}

function architectureOf(config) {
  return {
    'general.architecture': ['string', 'llama'],
    'llama.block_count': ['u32', config.num_hidden_layers],
    'llama.context_length': ['u32', config.max_position_embeddings],
    'llama.embedding_length': ['u32', config.hidden_size],
    'llama.feed_forward_length': ['u32', config.intermediate_size],
    'llama.attention.head_count': ['u32', config.num_attention_heads],
    'llama.attention.head_count_kv': ['u32', config.num_key_value_heads],
    'llama.attention.layer_norm_rms_epsilon': ['f32', config.rms_norm_eps],
    'llama.rope.freq_base': ['f32', config.rope_theta],
  };
}

function vocabularyOf({ model: { vocab, merges }, added_tokens }, config) {
  const tokens = Object.keys(vocab).sort((first, second) => vocab[first] - vocab[second]);
  const special = new Set(added_tokens.map(({ content }) => content));
  return {
    'tokenizer.ggml.model': ['string', 'gpt2'],
    'tokenizer.ggml.pre': ['string', 'smollm'],
    'tokenizer.ggml.tokens': ['string', tokens],
    'tokenizer.ggml.token_type': ['i32', tokens.map((token) => TOKEN_TYPES[special.has(token) ? 'control' : 'normal'])],
    'tokenizer.ggml.merges': ['string', merges],
    'tokenizer.ggml.bos_token_id': ['u32', config.bos_token_id],
    'tokenizer.ggml.eos_token_id': ['u32', config.eos_token_id],
    'tokenizer.ggml.add_bos_token': ['bool', false],
  };
}

/** The file is a length, a JSON index of that length, and the tensors' bytes. */
async function readSafetensors(file) {
  const bytes = async (from, to) => (await file.read(Buffer.alloc(to - from), 0, to - from, from)).buffer;
  const start = 8 + Number((await bytes(0, 8)).readBigUInt64LE());
  const { __metadata__, ...index } = JSON.parse((await bytes(8, start)).toString());
  return Object.entries(index).map(([name, { dtype, shape, data_offsets }]) => {
    if (dtype !== 'BF16') throw new Error(`${name} is ${dtype}, and only BF16 can be converted.`);
    return { name, shape, read: () => bytes(start + data_offsets[0], start + data_offsets[1]) };
  });
}

function forLlamaCpp({ name: source, shape, read }, config) {
  const [, layer, part] = /^model\.(?:layers\.(\d+)\.)?(?:\w+\.)?(\w+)\.weight$/.exec(source);
  const name = `${layer ? `blk.${layer}.` : ''}${GGUF_NAMES[part]}.weight`;
  if (shape.length === 1) return { name, shape, type: 'f32', read: async () => widened(await read()) };
  const heads = { q_proj: config.num_attention_heads, k_proj: config.num_key_value_heads }[part];
  return { name, shape, type: 'bf16', read: heads ? async () => interleaved(await read(), shape[0], heads) : read };
}

/** A bfloat16 is the upper half of a float32. */
function widened(bytes) {
  return Buffer.from(Uint32Array.from(new Uint16Array(bytes.buffer), (half) => half << 16).buffer);
}

/** Transformers rotates the two halves of a head against each other, and llama.cpp rotates neighbouring rows. */
function interleaved(bytes, rows, heads) {
  const [rowBytes, headRows] = [bytes.length / rows, rows / heads];
  const moved = Array.from({ length: rows }, (_, row) => {
    const inHead = row % headRows;
    const from = row - inHead + (inHead % 2) * (headRows / 2) + Math.floor(inHead / 2);
    return bytes.subarray(from * rowBytes, (from + 1) * rowBytes);
  });
  return Buffer.concat(moved);
}
