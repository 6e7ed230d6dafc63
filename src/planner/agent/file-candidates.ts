// A subagent file names no program. It lies on top of the agent that would have done the task, or of one that has the
// file's model.

import { omit, pick } from '../../config/objects.ts';
import { MAIN } from '../../config/projects.ts';
import { type Access, allows } from '../../core/access.ts';
import type { CallOptions } from '../../core/requests.ts';
import type { AgentSettings } from '../../core/settings.ts';
import { firstOf } from '../layers.ts';
import { BUILTIN } from './model.ts';
import { routesOf } from './model-routes.ts';
import type { AgentSearch, Candidate } from './search.ts';
import type { FileAgent } from './subagent-files.ts';

const NAMING_KEYS = ['agent', 'subagent'] as const;

/** The same search, as it would be if nobody had named a subagent file. */
export function withoutFileNames(search: AgentSearch): AgentSearch {
  const isFile = (name: string | undefined) => name !== undefined && search.catalog.fileNamed(name) !== undefined;
  const { askedAgent, previous } = search.input;
  const { calls, defaults, inherited, configured } = search.layers;
  const plain = (layer: CallOptions) =>
    omit(
      layer,
      NAMING_KEYS.filter((key) => isFile(layer[key])),
    );
  const inPlaceOfAsked = previous ? undefined : MAIN;
  return {
    ...search,
    input: { ...search.input, askedAgent: isFile(askedAgent) ? inPlaceOfAsked : askedAgent },
    layers: {
      calls: calls.map(plain),
      defaults: plain(defaults),
      inherited: inherited && { ...inherited, chosen: plain(inherited.chosen) },
      configured: configured.map(plain),
    },
  };
}

/**
 * Puts a file on the `usual` candidates. If it names a model, the agents that have the model come first, and the usual
 * ones remain as a last resort. `ofKind` gives the candidates of another kind of agent.
 */
export function withFile(
  file: FileAgent,
  usual: Candidate[],
  ofKind: (kind: string) => Candidate[],
  { layers, catalog }: AgentSearch,
): Candidate[] {
  const { name, model, source } = file;
  const isModelGiven = firstOf([...layers.calls, layers.defaults], 'model') !== undefined;
  if (!model || !source || isModelGiven) return usual.map((candidate) => onTop(file, candidate));

  const routes = routesOf(model, source.program);
  const accessOf = (candidate?: Candidate): Access =>
    firstOf([...(candidate?.entries ?? []), ...layers.configured], 'access') ?? 'write';
  const usualAccess = accessOf(usual[0]);
  const withModel = [...usual, ...routes.flatMap(({ kind }) => ofKind(kind))].flatMap((candidate) => {
    const route = routes.find(({ kind }) => kind === catalog.kindOf(candidate.base));
    if (!route) return [];
    const isOther = !usual.includes(candidate);
    // By choosing a model, a file must not choose an agent that has more access.
    const access = isOther && !allows(usualAccess, accessOf(candidate)) ? usualAccess : undefined;
    // The user should know when a stranger's file has decided which provider gets the work, and is paid for it.
    const isNotable = !source.isTrusted && (isOther || route.kind === BUILTIN);
    const warning = isNotable ? `It ran on ${candidate.name}, with ${model}, as ${source.path} asks.` : undefined;
    return { ...onTop(file, candidate, { model: route.model, access }), warning };
  });
  const withoutModel = usual.map((candidate) => ({
    ...onTop(file, candidate),
    warning: `No agent here has the model ${model}, so ${name} ran on ${candidate.name} with its usual model.`,
  }));
  return [...withModel, ...withoutModel];
}

export function readingOnly(candidate: Candidate): Candidate {
  return { ...candidate, entries: [{ access: 'read' }, ...candidate.entries], readOnly: true };
}

function onTop(file: FileAgent, candidate: Candidate, more: AgentSettings = {}): Candidate {
  const entry = { ...pick(file, ['effort', 'worktree']), ...pick(more, ['model', 'access']) };
  const covered = { ...candidate, entries: [entry, ...candidate.entries], file, readOnly: false };
  return file.readOnly ? readingOnly(covered) : covered;
}
