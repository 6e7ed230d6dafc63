// FORWARD
export * from '../model-server.ts';
