import { cloudOf, providerOf } from '../../config/models.ts';
import { pick } from '../../config/objects.ts';
import type { AgentEntry } from '../../core/settings.ts';

export const BUILTIN = 'builtin';
export const MODEL_KEYS = ['model', 'base_url', 'api_key_env'] as const;

/** A model, the server that has it, and that server's key. */
type ModelChoice = Pick<AgentEntry, (typeof MODEL_KEYS)[number]>;

/** One layer's choice of a model, and the kind of agent that the choice was made for. */
export interface ModelLayer extends ModelChoice {
  /** The kind of agent that the layer itself names or belongs to. */
  meantFor?: string;
  /** The kind of agent that this layer or a lower one makes the default. */
  wouldReach?: string;
}

/** Whether the builtin agent can reach the model. Any other model name means something only to an agent program. */
export function isHosted({ model, base_url }: ModelChoice): boolean {
  return base_url !== undefined || (providerOf(model) ?? cloudOf({ model })) !== undefined;
}

/** The model for one kind of agent, from the layers that apply to that kind. The first layer wins. */
export function modelFor(kind: string, layers: ModelLayer[]): ModelChoice {
  const sharedServer = layers.find((layer) => layer.meantFor === undefined && layer.base_url)?.base_url;
  return combine(
    layers.filter((layer) => {
      if (layer.meantFor === kind) return true;
      const server = layer.meantFor === undefined ? sharedServer : layer.base_url;
      if (isHosted({ model: layer.model, base_url: server })) return kind === BUILTIN;
      // A key without a model is of use only to the builtin agent.
      if (layer.model === undefined) return kind === BUILTIN && layer.meantFor === undefined;
      return (layer.meantFor ?? layer.wouldReach ?? kind) === kind;
    }),
  );
}

/** A layer that changes the provider or the server drops the server and key below it, so a key never goes astray. */
function combine(layers: ModelChoice[]): ModelChoice {
  return layers.reduceRight<ModelChoice>((below, layer) => {
    const provider =
      providerOf(layer.model) ?? cloudOf({ model: layer.model, base_url: layer.base_url ?? below.base_url });
    const before = providerOf(below.model) ?? cloudOf(below);
    const changesProvider = provider !== undefined && below.model !== undefined && provider !== before;
    const changesServer = layer.base_url !== undefined && layer.base_url !== below.base_url && isHosted(below);
    const kept = changesProvider || changesServer ? pick(below, ['model']) : below;
    const isSameServer = layer.base_url !== undefined && layer.base_url === below.base_url;
    return { ...(isSameServer ? below : kept), ...pick(layer, MODEL_KEYS) };
  }, {});
}
