// Temporal's packages are optional peers, so a plain clone has no types for them.
// `npm run test:cluster` checks every use against the real types.
declare module '@temporalio/*';

// This module is declared in full, because TypeScript allows no type arguments in a call of an untyped function.
declare module '@temporalio/workflow' {
  export const ActivityCancellationType: { WAIT_CANCELLATION_COMPLETED: string };
  export const CancellationScope: { current(): { consideredCancelled: boolean } };
  export function defineQuery(name: string): object;
  export function defineSignal<_Args>(name: string): object;
  export function defineUpdate<_Result, _Args>(name: string): object;
  export function proxyActivities<Activities>(options: object): Activities;
  export function setHandler(definition: object, handler: (...args: never[]) => unknown): void;
  export function workflowInfo(): { workflowId: string };
}
