// FORWARD
export * from './context.ts';
