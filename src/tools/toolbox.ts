import type { DriverContext } from '../core/driver.ts';
import { mayAsk, mayDelegate } from '../core/task.ts';
import type { Tool } from '../core/tool.ts';
import { delegationTools } from './delegation/index.ts';
import { editFileTool } from './files/edit-file.ts';
import { readFileTool } from './files/read-file.ts';
import { searchFilesTool } from './files/search-files.ts';
import { writeFileTool } from './files/write-file.ts';
import { deny, screened } from './output/screen.ts';
import { Refusal } from './refusal.ts';
import { TerminalSession } from './terminal/session.ts';
import { terminalTool } from './terminal/terminal.ts';
import { type ProviderSearch, searchServices } from './web/search-services.ts';
import { webFetchTool } from './web/web-fetch.ts';
import { webSearchTool } from './web/web-search.ts';
import { Workbench } from './workbench.ts';

interface ToolboxOptions {
  providerSearch?: ProviderSearch;
  functionTools?: Tool[];
}

export interface Toolbox {
  /** Every tool that the task may have. Their results are bounded and hold no secret. */
  tools: Tool[];
  /** For a call to a tool that is not among them. If the task's access is why, records that and says so. */
  refuse(name: string): string | undefined;
  close(): Promise<void>;
}

interface Kit {
  offered: Tool[];
  withheld: Tool[];
  close?(): Promise<void>;
}

/** Nothing starts until it is used, except MCP servers, which must be asked for their tools. */
export async function openToolbox(context: DriverContext, options: ToolboxOptions = {}): Promise<Toolbox> {
  const { spec, agent, delegation } = context;
  const bench = new Workbench(context);
  const kits: Kit[] = [];
  if (!spec.functions?.tools || spec.functions.builtinTools) {
    kits.push(await builtinKit(bench, options.providerSearch));
    if (agent.mcp_servers) kits.push(await (await import('./mcp/servers.ts')).connectServers(context));
  }

  const offer = { delegate: mayDelegate(spec), ask: mayAsk(spec) };
  const tools = [
    ...kits.flatMap(({ offered }) => offered).map((tool) => screened(tool, bench)),
    // These page their own replies, fairly: a cut in the middle would drop whole reports.
    ...delegationTools(delegation, offer).map((tool) => screened(tool, bench, { whole: true })),
    ...(options.functionTools ?? []).map((tool) => screened(tool, bench)),
  ];
  return {
    // The caller's own tool replaces one of the same name.
    tools: [...new Map(tools.map((tool) => [tool.name, tool])).values()],
    refuse(name) {
      if (!kits.some(({ withheld }) => withheld.some((tool) => tool.name === name))) return undefined;
      return deny(new Refusal(`Cannot use ${name}: this task may only read`, 'access: write'), bench);
    },
    async close() {
      await Promise.all(kits.map((kit) => kit.close?.()));
    },
  };
}

async function builtinKit(bench: Workbench, providerSearch: ProviderSearch | undefined): Promise<Kit> {
  const { spec, processes } = bench.context;
  const mayWrite = spec.settings.access !== 'read';
  const session = new TerminalSession(bench);
  const services = searchServices(bench.context, providerSearch);

  const offered = [readFileTool(bench), searchFilesTool(bench), webFetchTool(spec.settings)];
  const withheld: Tool[] = [];
  if (services.length > 0) offered.push(webSearchTool(services));
  (mayWrite ? offered : withheld).push(writeFileTool(bench), editFileTool(bench));
  (mayWrite || (await processes.canConfine()) ? offered : withheld).push(terminalTool(session));
  return { offered, withheld, close: () => session.close() };
}
