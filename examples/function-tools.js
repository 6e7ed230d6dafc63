// Three subagents share one function of this program's. Needs a model: see docs/models.md.
//
//   node examples/function-tools.js
import { createErrand } from 'errand';

const WAREHOUSE = { bolts: 140, nuts: 12, washers: 0 };

const stock = {
  description: 'How many of an item are in the warehouse.',
  inputSchema: { type: 'object', properties: { item: { enum: Object.keys(WAREHOUSE) } }, required: ['item'] },
  execute: ({ item }) => ({ item, count: WAREHOUSE[item] }),
};

const errand = createErrand({ tools: { stock } });
try {
  const { results } = await errand.delegate({
    context: 'We reorder anything with fewer than 20 left. Answer in one sentence.',
    tasks: Object.keys(WAREHOUSE).map((item) => ({ name: item, goal: `Check the stock of ${item}. Must we reorder?` })),
  });
  for (const { name, status, summary, error } of results) console.log(`${name}: ${status}. ${error ?? summary}`);
} catch (error) {
  console.error(error.message);
  process.exitCode = 2;
} finally {
  await errand.close();
}
