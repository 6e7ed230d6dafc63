import { providerOf } from '../../config/models.ts';
import { pick } from '../../config/objects.ts';
import type { AgentEntry } from '../../core/settings.ts';

export const BUILTIN = 'builtin';
export const MODEL_KEYS = ['model', 'base_url', 'api_key_env'] as const;

/** A model, the server that has it, and that server's key. */
export type ModelChoice = Pick<AgentEntry, (typeof MODEL_KEYS)[number]>;

/** One layer's choice, with whom it was made for. */
export interface ModelLayer extends ModelChoice {
  /** The kind of agent that it was written for. */
  meantFor?: string;
  /** The kind of agent that a lower layer would pair it with. */
  wouldReach?: string;
}

/** Whether the builtin agent can reach it. Any other name means something only to an agent program. */
export function isHosted({ model, base_url }: ModelChoice): boolean {
  return base_url !== undefined || providerOf(model) !== undefined;
}

/** The model for one kind of agent, from the layers that are its business. The first layer wins. */
export function modelFor(kind: string, layers: ModelLayer[]): ModelChoice {
  const sharedServer = layers.find((layer) => layer.meantFor === undefined && layer.base_url)?.base_url;
  return combine(
    layers.filter((layer) => {
      if (layer.meantFor === kind) return true;
      const server = layer.meantFor === undefined ? sharedServer : layer.base_url;
      if (isHosted({ model: layer.model, base_url: server })) return kind === BUILTIN;
      if (layer.model === undefined) return kind === BUILTIN && layer.meantFor === undefined;
      return (layer.meantFor ?? layer.wouldReach ?? kind) === kind;
    }),
  );
}

/** A server belongs to the provider that it was set with, and a key to its server. Neither follows a change. */
function combine(layers: ModelChoice[]): ModelChoice {
  return layers.reduceRight<ModelChoice>((below, layer) => {
    const provider = providerOf(layer.model);
    const changesProvider = provider !== undefined && below.model !== undefined && provider !== providerOf(below.model);
    const changesServer = layer.base_url !== undefined && layer.base_url !== below.base_url && isHosted(below);
    const kept = changesProvider || changesServer ? pick(below, ['model']) : below;
    const isSameServer = layer.base_url !== undefined && layer.base_url === below.base_url;
    return { ...(isSameServer ? below : kept), ...pick(layer, MODEL_KEYS) };
  }, {});
}
