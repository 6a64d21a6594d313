SELECT order_id, total, paid FROM {{ ref('order_facts') }}
WHERE status <> 'cancelled' AND paid <> total
