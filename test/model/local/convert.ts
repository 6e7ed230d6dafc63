// llama.cpp's own converter needs Python and PyTorch, and its conda-forge package leaves it out.
import { writeGguf } from './gguf.ts';
import { quantized } from './q8.ts';
import { readSafetensors } from './safetensors.ts';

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

/** Writes a SmolLM2 model as GGUF while it downloads. `fetchFile` gives the response for a file of its repository. */
export async function convertSmolLm(fetchFile, path) {
  const config = await (await fetchFile('config.json')).json();
  const tokenizer = await (await fetchFile('tokenizer.json')).json();
  const tensors = await readSafetensors((await fetchFile('model.safetensors')).body);
  const converted = tensors.map((tensor) => forLlamaCpp(tensor, config));
  await writeGguf(path, { ...architectureOf(config), ...vocabularyOf(tokenizer, config) }, converted);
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

function forLlamaCpp({ name: source, shape, read }, config) {
  const [, layer, part] = /^model\.(?:layers\.(\d+)\.)?(?:\w+\.)?(\w+)\.weight$/.exec(source);
  const name = `${layer ? `blk.${layer}.` : ''}${GGUF_NAMES[part]}.weight`;
  if (shape.length === 1) return { name, shape, type: 'f32', read: async () => Buffer.from((await read()).buffer) };
  const heads = { q_proj: config.num_attention_heads, k_proj: config.num_key_value_heads }[part];
  const arranged = (bytes) => (heads ? interleaved(bytes, shape[0], heads) : bytes);
  return { name, shape, type: 'q8', read: async () => arranged(quantized(await read())) };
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
