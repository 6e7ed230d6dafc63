// FORWARD
export * from './display-state.ts';
