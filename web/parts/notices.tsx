import { CircleAlert } from 'lucide-react';
import type { ReactNode } from 'react';

export function Empty({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Problem({ error }: { error: Error | null }) {
  if (!error) return null;
  return (
    <p className="problem" role="alert">
      <CircleAlert />
      <span>
        <Message text={error.message} />
      </span>
    </p>
  );
}

/** One of errand's own messages, which put commands and settings in backticks. */
export function Message({ text }: { text: string }) {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}

/** Stands in for a view until its data has come. */
export function Pending({ what, error }: { what: string; error: Error | null }) {
  if (!error) return <p className="loading">Loading {what}…</p>;
  return (
    <Empty title={`Cannot show ${what}`}>
      <Problem error={error} />
    </Empty>
  );
}
