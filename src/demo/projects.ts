/** The files of the demo's two projects, by project and path. */
export const PROJECTS = {
  shop: {
    'cart.mjs': `/** The price of a cart, in cents. */
export function total(items) {
  return items.reduce((sum, item) => sum + item.price, 0);
}
`,
    'cart.test.mjs': `import assert from 'node:assert/strict';
import { total } from './cart.mjs';

assert.equal(total([{ price: 250, quantity: 2 }, { price: 100, quantity: 1 }]), 600);
console.log('1 test passed');
`,
    'money.mjs': `export const dollars = (cents) => '$' + (cents / 100).toFixed(2);
`,
    'receipt.mjs': `import { dollars } from './money.mjs';

export const receipt = (cents) => 'Total: ' + dollars(cents);
`,
    'receipt.test.mjs': testOf('receipt', "receipt(600) === 'Total: $6.00'"),
    // These two tests fail until a task has written their modules.
    'email.test.mjs': testOf('email', "email(600).includes('$6.00')"),
    'wrap.test.mjs': testOf('wrap', 'wrap(600) > 600'),
    'docs/shipping.md': '# Shipping\n\nOrders of $50 or more ship free. Others pay a flat $5.\n',
    'docs/returns.md': '# Returns\n\nAnything may be returned within 30 days. Gift cards are final.\n',
  },
  payments: {
    'errand.yaml': 'name: payments\nagents:\n  Main: { driver: builtin, description: Owns the payment API }\n',
    'api.mjs': `/** Charges a card. The amount is a whole number of cents. */
export function charge(card, amount) {
  return { card, amount };
}
`,
  },
};

function testOf(name: string, condition: string): string {
  return `import assert from 'node:assert/strict';
import { ${name} } from './${name}.mjs';

assert.ok(${condition});
`;
}
