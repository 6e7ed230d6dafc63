// FORWARD
export * from './replies.ts';
