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

export function Problem({ error }: { error: { message: string } | null }) {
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

/** Shows one of errand's own messages. The commands and settings that it has in backticks are set as code. */
export function Message({ text }: { text: string }) {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}

/** Takes the place of a view while its data is loading, or if loading failed. */
export function Pending({ what, error }: { what: string; error: Error | null }) {
  if (!error) return <p className="loading">Loading {what}…</p>;
  return (
    <Empty title={`Cannot show ${what}`}>
      <Problem error={error} />
    </Empty>
  );
}
