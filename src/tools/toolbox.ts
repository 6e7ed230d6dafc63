import type { DriverContext } from '../core/driver.ts';
import { messageOf } from '../core/errors.ts';
import { mayAsk, mayDelegate } from '../core/task.ts';
import type { Tool, ToolResult } from '../core/tool.ts';
import { delegationTools } from './delegation/index.ts';
import { AccessDeniedError, recordDenial } from './denial.ts';
import { editFileTool } from './files/edit-file.ts';
import { readFileTool } from './files/read-file.ts';
import { searchFilesTool } from './files/search-files.ts';
import { writeFileTool } from './files/write-file.ts';
import { ToolResources } from './resources.ts';
import { TerminalSession, terminalTool } from './terminal.ts';
import { webFetchTool } from './web/web-fetch.ts';
import { type ProviderSearch, searchServices, webSearchTool } from './web/web-search.ts';

/** A tool that pages its own output adds a note to a full page. This margin keeps that page from being cut again. */
const ROOM_FOR_NOTES = 1000;

interface ToolboxOptions {
  providerSearch?: ProviderSearch;
  functionTools?: Tool[];
  /** The model's context window in tokens, which may become known only after its first response. */
  contextWindow?(): number;
}

export interface Toolbox {
  /** Every tool that the task may use. Their results are limited in size and hold no secret. */
  tools: Tool[];
  /**
   * Handles a call to a tool that is not in `tools`. If the task's access is the reason, this records a denial and
   * returns the text for the model.
   */
  refuse(name: string): string | undefined;
  close(): Promise<void>;
}

interface ToolGroup {
  offered: Tool[];
  /** The tools that the task's access does not allow. */
  withheld: Tool[];
  close?(): Promise<void>;
}

/**
 * Assembles the builtin agent's tools for one task. Only MCP servers start now, because they must be asked for their
 * tools. Everything else starts on first use.
 */
export async function openToolbox(context: DriverContext, options: ToolboxOptions = {}): Promise<Toolbox> {
  const { spec, agent, delegation } = context;
  const resources = new ToolResources(context, options.contextWindow);
  const groups: ToolGroup[] = [];
  if (!spec.functions?.tools || spec.functions.builtinTools) {
    groups.push(await builtinTools(resources, options.providerSearch));
    if (agent.mcp_servers) {
      const { connectServers } = await import('./mcp-servers.ts');
      groups.push(await connectServers(context));
    }
  }

  const offer = { delegate: mayDelegate(spec), ask: mayAsk(spec) };
  const tools = [
    ...groups.flatMap(({ offered }) => offered).map((tool) => withSafeResults(tool, resources)),
    // The delegation tools page their own results. Cutting out the middle of one would drop whole reports.
    ...delegationTools(delegation, offer).map((tool) => withSafeResults(tool, resources, { whole: true })),
    ...(options.functionTools ?? []).map((tool) => withSafeResults(tool, resources)),
  ];
  return {
    // A tool of the caller's replaces a builtin tool of the same name.
    tools: [...new Map(tools.map((tool) => [tool.name, tool])).values()],
    refuse(name) {
      if (!groups.some(({ withheld }) => withheld.some((tool) => tool.name === name))) return undefined;
      return recordDenial(
        new AccessDeniedError(`Cannot use ${name}: this task may only read`, 'access: write'),
        resources.context,
      );
    },
    async close() {
      await Promise.all(groups.map((group) => group.close?.()));
    },
  };
}

async function builtinTools(resources: ToolResources, providerSearch: ProviderSearch | undefined): Promise<ToolGroup> {
  const { spec, processes } = resources.context;
  const mayWrite = spec.settings.access !== 'read';
  const session = new TerminalSession(resources);
  const services = searchServices(resources.context, providerSearch);

  const offered = [readFileTool(resources), searchFilesTool(resources), webFetchTool(resources.context)];
  const withheld: Tool[] = [];
  if (services.length > 0) offered.push(webSearchTool(services));
  (mayWrite ? offered : withheld).push(writeFileTool(resources), editFileTool(resources));
  // A task that may only read gets a terminal only if a sandbox can keep its commands from writing.
  const mayRunCommands = mayWrite || (await processes.canConfine());
  (mayRunCommands ? offered : withheld).push(terminalTool(session));
  return { offered, withheld, close: () => session.close() };
}

/**
 * Wraps a tool so that its results are fit for the model: secrets are redacted, the text is cut to a page unless
 * `whole` is set, and a thrown error becomes a failed result.
 */
function withSafeResults(tool: Tool, resources: ToolResources, { whole = false } = {}): Tool {
  return {
    ...tool,
    async run(input, call) {
      let result: ToolResult;
      try {
        result = await tool.run(input, call);
      } catch (error) {
        if (call.signal.aborted) throw error;
        result = {
          text: error instanceof AccessDeniedError ? recordDenial(error, resources.context) : messageOf(error),
          failed: true,
        };
      }
      const text = resources.redactor.text(result.text);
      if (whole || text.length <= resources.pageSize + ROOM_FOR_NOTES) return { ...result, text };
      const output = resources.newOutput();
      await output.add(text);
      return { ...result, text: await output.finish() };
    },
  };
}
