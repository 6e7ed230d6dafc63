// FORWARD
export * from '../parts/timeline.tsx';
