// FORWARD
export * from './services.ts';
