const SERVER = `
if (process.argv[1]) fs.writeFileSync(process.argv[1], '');
readline.createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method, params } = JSON.parse(line);
  const results = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'docs', version: '1' } },
    'tools/list': { tools: [{ name: 'lookup', description: 'Looks it up', inputSchema: { type: 'object', properties: {} } }] },
    'tools/call': { content: [{ type: 'text', text: 'It is PlayClip.' }] },
  };
  const reply = results[method] ? { result: results[method] } : { error: { code: -32601, message: 'Unknown' } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
});`;

/** An MCP server whose one tool, `lookup`, answers "It is PlayClip.". It creates the file `mark` when it starts. */
export const lookupServer = (mark = undefined) => ({ command: 'node', args: ['-e', SERVER, ...(mark ? [mark] : [])] });
